//! What a session is, and the rules that decide its state and its pings.
//!
//! Pure: no I/O and no clock. Time and facts are passed in.

mod describe;
mod event;
pub mod moment;
pub mod routing;
mod rule;
pub mod secrets;
pub mod services;
mod session;
mod state;
pub mod text;
mod time;
mod transition;

pub use event::{Answer, Aside, Dialog, DialogKind, Event, Hold, Report, Task, TaskKind};
pub use rule::{FLIP, Facts, Status, Witness};
pub use session::{Agent, Life, Mate, Outcome, Parked, Phase, Process, Session, Turn};
pub use state::State;
pub use time::{Offset, Time, WallTime};
