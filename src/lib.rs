//! Quota, borrowing and preemption for Kubernetes pods.
//!
//! This crate is the `podgate` program. It offers no library interface.

mod api;
mod cli;
mod cluster;
mod controller;
mod engine;
mod sim;
mod webhook;

#[doc(hidden)]
pub use cli::main;
