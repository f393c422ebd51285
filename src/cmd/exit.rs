//! The code with which the program exits. Unlike `ExitCode`, it can be read.

pub struct Exit(pub u8);

impl Exit {
    pub(super) const SUCCESS: Exit = Exit(0);
    pub(super) const FAILURE: Exit = Exit(1);
}
