//! The engine in the model cluster: scripted corners in `rules`, seeded fault schedules in `random`.

mod checker;
mod fixtures;
mod operated;
mod random;
mod rules;
