//! The block in which macOS gives a process's arguments and environment (`KERN_PROCARGS2`).

#[derive(Default)]
pub struct Procargs {
    pub arguments: Vec<String>,
    pub environment: Vec<String>,
}

impl Procargs {
    /// The block has the number of arguments, the program's path, padding, and then C strings.
    pub fn parse(block: &[u8]) -> Procargs {
        let Some((count, rest)) = block.split_first_chunk() else { return Procargs::default() };
        let after_path = rest.split(|&byte| byte == 0).skip(1).skip_while(|word| word.is_empty());
        let mut words = after_path.map(|word| String::from_utf8_lossy(word).into_owned());
        // An empty argument counts as one. An empty word after them ends the environment.
        let arguments = words.by_ref().take(u32::from_ne_bytes(*count) as usize).collect();
        let environment = words.skip_while(String::is_empty).take_while(|word| !word.is_empty());
        Procargs { arguments, environment: environment.collect() }
    }
}

#[cfg(test)]
mod tests {
    use super::Procargs;

    #[test]
    fn an_empty_argument_takes_no_variable_with_it() {
        let words =
            b"/bin/claude\0\0\0\0claude\0--tools\0\0-p\0TMUX_PANE=%1\0A=b\0\0\0ptr_munge=\0";
        let found = Procargs::parse(&[&4u32.to_ne_bytes(), &words[..]].concat());
        assert_eq!(found.arguments, ["claude", "--tools", "", "-p"]);
        assert_eq!(found.environment, ["TMUX_PANE=%1", "A=b"]);
        assert!(Procargs::parse(b"\x01").arguments.is_empty());
    }
}
