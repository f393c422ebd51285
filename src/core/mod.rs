//! Every decision, with no I/O and no clock: times and facts are passed in.

pub mod burst;
pub mod delivery;
mod describe;
mod event;
mod hold;
mod marks;
pub mod names;
mod observation;
pub mod program_status;
mod record;
pub mod routing;
mod rule;
pub mod schedule;
mod screen;
pub mod secrets;
pub mod services;
mod session;
mod state;
pub mod text;
mod time;
mod title;
mod transition;
mod waiting;

pub use event::{Answer, Aside, Dialog, DialogKind, Event, Hold, Report, Task, TaskKind};
pub use marks::{Attention, Mark};
pub use observation::{Life, Observation, Parked, Process, Sight, Status, Witness};
pub use record::{Fate, PaneFacts, Record, Written};
pub use rule::DEBOUNCE;
pub use session::{Checkout, Identity, NO_AGENT, Outcome, Phase, Reporter, Session, Turn};
pub use state::{Standing, State};
pub use time::{Offset, Time, WallTime};
pub use title::{Title, TitleSigns};
pub use waiting::Waiter;
