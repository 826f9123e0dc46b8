//! The commands that only look: why, wait, status, check, simulate and suggest.

mod answers;
mod check;
mod habits;
mod kubeconfigs;
mod preview;
mod roles;
mod simulate;
mod status;
mod trial;
mod why;
