//! The sessions: their records, whose pane each is in, and the whole picture of them.

mod arrival;
mod board;
mod changes;
pub mod far;
mod far_rows;
pub mod intake;
pub mod locate;
pub mod login_variables;
pub mod marks;
mod modes;
pub mod navigate;
pub mod nesting;
pub mod placing;
pub mod project;
pub mod reconcile;
mod row;
pub mod sandbox;
pub mod store;
pub mod target;
pub mod terminals;
pub mod watcher_link;

pub use arrival::{Arrival, Heard};
pub use board::{Board, View};
pub use changes::{Changes, file_watcher};
pub use modes::Modes;
pub use row::{Entry, Row, names};
