//! `podgate crds`

use std::io::Write;

use crate::api::crds;

pub fn run() -> anyhow::Result<()> {
    Ok(std::io::stdout().write_all(crds::yaml().as_bytes())?)
}
