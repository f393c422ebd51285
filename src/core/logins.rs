//! Which pane here shows which terminal of another machine.
//!
//! Addresses and ports change on the way, but a terminal keeps the size of the pane that it is shown
//! in, and begins just after that pane's command.

use std::time::Duration;

use super::Time;

/// Time to type a password.
const NAMED_WITHIN: Duration = Duration::from_mins(2);
const UNNAMED_WITHIN: Duration = Duration::from_secs(3);
/// How far off the comparison of the two clocks can be.
const SLACK: Duration = Duration::from_secs(2);

/// A terminal over there, or a command here that may lead to one.
#[derive(Clone, Copy, Debug)]
pub struct End {
    pub size: (u16, u16),
    pub began: Time,
}

#[derive(Clone, Copy, Debug)]
pub struct Caller {
    pub end: End,
    /// Otherwise it goes to some machine, which may be the same under another name.
    pub names_host: bool,
}

/// Indexes into `terminals` and into `callers`. None is there twice.
pub fn pair(terminals: &[End], callers: &[Caller]) -> Vec<(usize, usize)> {
    let doubt = |terminal: &End, Caller { end, names_host }: &Caller| {
        let (after, before) = (terminal.began.since(end.began), end.began.since(terminal.began));
        let within = if *names_host { NAMED_WITHIN } else { UNNAMED_WITHIN };
        let fits = terminal.size == end.size && after < within && before < SLACK;
        fits.then_some((!names_host, after + 10 * before))
    };
    let mut all = Vec::new();
    for (far, terminal) in terminals.iter().enumerate() {
        all.extend(
            callers
                .iter()
                .enumerate()
                .filter_map(|(near, it)| Some((doubt(terminal, it)?, far, near))),
        );
    }
    all.sort();
    let mut pairs: Vec<(usize, usize)> = Vec::new();
    for (_, far, near) in all {
        if !pairs.iter().any(|pair| pair.0 == far || pair.1 == near) {
            pairs.push((far, near));
        }
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_terminal_belongs_to_the_command_of_its_size_that_began_just_before_it() {
        let end = |columns, began| End { size: (columns, 24), began: Time(began) };
        let callers =
            [(80, 10_000, true), (80, 11_000, true), (90, 10_100, true), (70, 50_000, false)].map(
                |(columns, began, names_host)| Caller { end: end(columns, began), names_host },
            );
        let paired = |terminals: &[End]| pair(terminals, &callers);
        assert_eq!(paired(&[end(80, 10_300)]), [(0, 0)]);
        assert_eq!(paired(&[end(80, 11_400), end(80, 10_300)]), [(1, 0), (0, 1)]);
        assert_eq!(paired(&[end(90, 40_000), end(90, 41_000), end(70, 50_200)]), [(0, 2), (2, 3)]);
        assert_eq!(paired(&[end(80, 5_000), end(80, 500_000), end(70, 60_000)]), []);
    }
}
