//! A real D-Bus, and a real notification server under Xvfb.

use std::process::Stdio;

use crate::support::*;

const DUNST: &str = "[global]\norigin = top-left\noffset = 0x0\nwidth = 420\nmarkup = full\nmouse_left_click = do_action\n";

#[test]
fn a_banner_is_shown_replaced_clicked_and_withdrawn() {
    let mut home = Home::new();
    let file = |name: &str| std::fs::File::create(home.path.join(name)).unwrap();
    home.keep(
        home.command("sh")
            .args(["-c", "exec Xvfb -displayfd 1 -nolisten tcp -screen 0 640x200x24"])
            .stdout(file("display"))
            .stderr(Stdio::null()),
    );
    let bus = format!("unix:path={}/bus", home.path.display());
    home.keep(
        home.command("dbus-daemon")
            .args(["--session", "--nofork", "--print-address", "--address", &bus])
            .stdout(file("address"))
            .stderr(Stdio::null()),
    );
    let display = format!(":{}", until_has("\n", || home.read("display")).trim());
    until_has("\n", || home.read("address"));
    let log = file("banners");
    home.env.extend([("DISPLAY".into(), display), ("DBUS_SESSION_BUS_ADDRESS".into(), bus)]);
    home.keep(
        home.command("dunst")
            .arg("-print")
            .arg("-config")
            .arg(home.write("dunstrc", DUNST))
            .stdout(log)
            .stderr(Stdio::null()),
    );
    let ask = |line: &[&str]| text(&home.command(line[0]).args(&line[1..]).output().unwrap());
    let has_owner = [
        "dbus-send",
        "--print-reply",
        "--dest=org.freedesktop.DBus",
        "/",
        "org.freedesktop.DBus.NameHasOwner",
        "string:org.freedesktop.Notifications",
    ];
    until_has("true", || ask(&has_owner));
    let displayed = || ask(&["dunstctl", "count", "displayed"]);

    assert!(home.run(&["install", "--pings"]).contains("desktop pings"));
    let tmux = home.tmux("default");
    let _screen = tmux.attach(100);
    let pane = tmux.pane_after("api", asks("echo <b>x</b> & ls"));
    until_has("Needs input: approve echo &lt;b&gt;x&lt;/b&gt; &amp; ls", || home.read("banners"));
    home.kill_watcher();
    tmux.hook(&pane, stop("Fixed it."));
    until_has("Done: Fixed it.", || home.read("banners"));
    assert_eq!(displayed(), "1");
    until_has(&pane, || home.read(home.state_folder().join("desktop.json")));
    until(pane, || {
        ask(&["xdotool", "mousemove", "40", "20", "click", "1"]);
        tmux.current_pane()
    });
    until("0", displayed);

    let other = tmux.pane_after("web", asks("ls"));
    until("1", displayed);
    tmux.hook(&other, prompt());
    until("", || home.read(home.state_folder().join("desktop.json")));
    until("0", displayed);
}
