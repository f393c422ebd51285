//! Words from and to the user, for every subcommand.

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;

/// `90s`, `5m` or `1h30m`.
pub fn duration(text: &str) -> Result<Duration> {
    let is_bare = text.parse::<f64>().is_ok_and(|number| number > 0.0 && number.is_finite());
    anyhow::ensure!(!is_bare, "a duration needs its unit, as in {text}s or {text}m");
    Ok(humantime::parse_duration(text)?)
}

/// Unlike `println!`, this does not panic when the reader has gone.
pub fn say(line: impl std::fmt::Display) -> Result<()> {
    Ok(writeln!(io::stdout(), "{line}")?)
}
