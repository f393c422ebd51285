//! `run`: any command, with the state of what runs inside it.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::relay::{job, leader, terminal};

#[derive(clap::Args)]
pub struct Run {
    /// Show the command's own run: working, and then done or its failure
    #[arg(long)]
    job: bool,
    #[arg(long, hide = true)]
    lead: Option<PathBuf>,
    /// Such as `ssh devbox`, or `docker exec -it box claude`
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

impl Run {
    pub fn run(self) -> ! {
        match self {
            Run { lead: Some(outer), .. } => leader::lead(&self.command, &outer),
            Run { job: true, .. } => job::run(&self.command),
            Run { .. } => terminal::run(&self.command),
        }
    }
}
