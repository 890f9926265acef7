//! A launch that the program is making: its kernel, its arguments, and the memory behind them.

pub mod accesses;
pub mod arguments;
pub mod call;
pub mod description;
pub mod memory;
pub mod saving;
pub mod scanner;
pub mod substitute;
