//! The version of a tmux server, and what depends on it.

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

impl Version {
    /// From `3.3a`, `next-3.7` and the like. A build with no number is taken to be new.
    pub fn parse(text: &str) -> Version {
        let mut numbers =
            text.split(|c: char| !c.is_ascii_digit()).filter_map(|part| part.parse().ok());
        Version(numbers.next().unwrap_or(u32::MAX), numbers.next().unwrap_or(0))
    }

    /// Takes out the backslash that 3.4 prints before a `$` that looks like a variable.
    pub fn unescape(self, printed: &str) -> String {
        if self != Version(3, 4) {
            return printed.into();
        }
        let variable = |rest: &str| {
            rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '{')
        };
        let mut parts = printed.split("\\$");
        let first = parts.next().unwrap_or_default().to_owned();
        parts.fold(first, |text, part| text + if variable(part) { "$" } else { "\\$" } + part)
    }
}
