//! `podgate completion`, and the names under which kubectl runs the program.

use std::io::{self, Write};
use std::path::PathBuf;

use clap_complete::Shell;

pub const PLUGIN: &str = "kubectl-podgate";
pub const PLUGIN_COMPLETER: &str = "kubectl_complete-podgate";

#[derive(clap::Args)]
pub struct Command {
    shell: Shell,
}

impl Command {
    pub fn run(self, mut cli: clap::Command) -> anyhow::Result<()> {
        // The generator panics on a closed pipe.
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut cli, "podgate", &mut script);
        Ok(io::stdout().write_all(&script)?)
    }
}

pub fn is_run_as(name: &str) -> bool {
    let program = PathBuf::from(std::env::args_os().next().unwrap_or_default());
    program.file_stem().is_some_and(|stem| stem == name)
}

/// kubectl passes the words so far, and reads candidates and then a directive.
pub fn complete_for_kubectl(mut cli: clap::Command) -> anyhow::Result<()> {
    let words = std::env::args_os().skip(1);
    let mut words: Vec<_> = words.map(|w| w.to_string_lossy().into_owned()).collect();
    let typed = words.pop().unwrap_or_default();
    cli.build();
    let chosen = words.iter().find_map(|word| cli.find_subcommand(word));
    let command = chosen.unwrap_or(&cli);
    let flags = command.get_arguments().filter(|_| typed.starts_with('-'));
    let flags = flags.filter_map(|flag| Some(format!("--{}", flag.get_long()?)));
    let names = command.get_subcommands().map(|c| c.get_name().to_owned());
    let mut out = io::stdout().lock();
    for candidate in names.chain(flags).filter(|name| name.starts_with(&typed)) {
        writeln!(out, "{candidate}")?;
    }
    Ok(writeln!(out, ":0")?)
}
