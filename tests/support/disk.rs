//! A state folder that can be filled.

use super::Home;

/// A small file system of its own, so that it can be filled. Only root can mount one.
pub struct Disk<'a>(&'a Home, bool);

impl<'a> Disk<'a> {
    pub fn mount(home: &'a Home) -> Disk<'a> {
        let line = "mkdir -p .local/state && mount -t tmpfs -o size=8m none .local/state";
        let mounted = home.command("sh").args(["-c", line]).output().unwrap().status.success();
        println!(
            "the state folder {}",
            if mounted {
                "can be filled"
            } else {
                "cannot be mounted, so it is made read-only instead"
            }
        );
        Disk(home, mounted)
    }

    pub fn fill(&self, full: bool) {
        let line = match (self.1, full) {
            (true, true) => "cat /dev/zero >.local/state/filler",
            (true, false) => "rm .local/state/filler",
            (false, true) => "find .local/state -type d -exec chmod u-w {} +",
            (false, false) => "chmod -R u+w .local/state",
        };
        self.0.command("sh").args(["-c", line]).output().unwrap();
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        let _ = self.0.command("umount").args(["--lazy", ".local/state"]).output();
    }
}
