//! The commands that only look: why, status, check and simulate.

mod check;
mod habits;
mod preview;
mod roles;
mod simulate;
mod status;
mod why;
