//! The commands that only look: why, status, check, simulate and suggest.

mod check;
mod habits;
mod kubeconfigs;
mod preview;
mod roles;
mod simulate;
mod status;
mod trial;
mod why;
