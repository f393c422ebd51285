//! Steps over the parts of a tmux format that start with `#`.

/// The length of the part at the start: `#[…]`, `#(…)` or `#{…}` with all that is nested in it, or `#` and
/// one character. `None` if it is never closed.
pub fn length(format: &str) -> Option<usize> {
    let (mut closers, mut characters) = (Vec::new(), format.char_indices());
    while let Some((_, character)) = characters.next() {
        if character == '#' {
            let opener = characters.next().and_then(|(_, next)| "{([".find(next));
            closers.extend(opener.map(|kind| ['}', ')', ']'][kind]));
        } else if closers.last() == Some(&character) {
            closers.pop();
        }
        if closers.is_empty() {
            return Some(characters.offset());
        }
    }
    None
}

/// The first `#` that `is_start` accepts, outside every other part.
pub fn find_outermost(format: &str, is_start: impl Fn(&str) -> bool) -> Option<usize> {
    let mut at = 0;
    loop {
        at += format[at..].find('#')?;
        if is_start(&format[at..]) {
            return Some(at);
        }
        at += length(&format[at..])?;
    }
}
