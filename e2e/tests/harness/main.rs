//! The harness itself: a wrong judge would make every other test worthless.

mod benchmark;
mod cleanup;
mod kubelet;
mod programs;
