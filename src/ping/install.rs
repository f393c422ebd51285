//! `install --pings`: turns on the channels that will work on this machine.

use super::channel;
use crate::setup::edit::{self, Edit};
use crate::sys::dirs;

pub fn edit() -> Edit {
    let desktop = channel::has_desktop();
    let add = move |document: &mut toml_edit::DocumentMut| {
        let pings = edit::toml_table(document, "pings")?;
        if desktop {
            pings.insert("desktop", toml_edit::value(true));
        } else {
            pings.entry("terminal").or_insert(toml_edit::value("auto"));
            pings.entry("tmux").or_insert(toml_edit::value(true));
        }
        Ok(())
    };
    let without = "terminal and tmux pings, since no desktop is in reach";
    Edit {
        path: dirs::config_file(),
        what: if desktop { "desktop pings" } else { without },
        add: edit::text(move |text| edit::toml(text, add)),
        command: Box::new(|_| None),
        remove: edit::text(|text| Ok(text.into())),
        is_in: Box::new(|_| true),
    }
}
