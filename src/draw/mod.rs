//! Rows as text.

pub mod bar;
pub mod table;
