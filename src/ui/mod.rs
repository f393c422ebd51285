//! Rows as text: the bar, the table and the picker.

pub mod bar;
pub mod picker;
pub mod table;
