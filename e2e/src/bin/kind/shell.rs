//! Runs programs from the root of the checkout, against the cluster of this run and no other.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::Instant;

use podgate_e2e::{Context, Result, Value, documents, ensure, repository};

#[derive(Clone)]
pub struct Shell {
    pub scratch: PathBuf,
    variables: Vec<(&'static str, OsString)>,
    began: Instant,
}

impl Shell {
    pub fn new(scratch: &Path) -> Self {
        let shell = Self {
            scratch: scratch.into(),
            variables: Vec::new(),
            began: Instant::now(),
        };
        let kubeconfig = shell.kubeconfig();
        shell
            .with("SCRATCH", scratch)
            .with("KUBECONFIG", kubeconfig)
    }

    pub fn with(mut self, name: &'static str, value: impl Into<OsString>) -> Self {
        self.variables.push((name, value.into()));
        self
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.scratch.join("kubeconfig")
    }

    pub fn step(&self, what: &str) {
        println!("{:4}s  {what}", self.began.elapsed().as_secs());
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(repository())
            .envs(self.variables.clone());
        command
    }

    /// Returns the standard output. Paths reach a script as variables, so none needs quoting.
    pub fn run(&self, script: &str) -> Result<String> {
        let mut bash = self.command("bash");
        bash.args(["-euo", "pipefail", "-c", script])
            .stdin(Stdio::null());
        let output = bash.output().context("cannot run bash")?;
        let [out, errors] = [&output.stdout, &output.stderr].map(|o| String::from_utf8_lossy(o));
        ensure!(output.status.success(), "`{script}` failed:\n{out}{errors}");
        Ok(out.into_owned())
    }

    /// Like [`run`](Self::run), without holding up other futures.
    pub async fn run_beside(&self, script: &str) -> Result<String> {
        let (shell, script) = (self.clone(), script.to_owned());
        tokio::task::spawn_blocking(move || shell.run(&script)).await?
    }

    pub fn json(&self, script: &str) -> Result<Value> {
        Ok(serde_json::from_str(&self.run(script)?)?)
    }

    pub fn objects(&self, script: &str) -> Result<Vec<Value>> {
        documents(&self.run(script)?)
    }

    pub fn require(&self, programs: &[&str]) -> Result<()> {
        let missing = |name: &&&str| self.run(&format!("command -v {name}")).is_err();
        let missing: Vec<_> = programs.iter().filter(missing).collect();
        ensure!(
            missing.is_empty(),
            "put {missing:?} on PATH; CONTRIBUTING.md says where to get them"
        );
        Ok(())
    }
}
