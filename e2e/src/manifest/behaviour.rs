//! How a test pod behaves. A real container and the simulated kubelet read the same variables.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;

pub const STOP_SECONDS: &str = "STOP_SECONDS";
pub const RUN_SECONDS: &str = "RUN_SECONDS";
pub const EXIT_CODE: &str = "EXIT_CODE";
pub const NEVER_READY: &str = "NEVER_READY";
/// Only the simulated kubelet honours this one.
pub const NODE_NEVER_ANSWERS: &str = "NODE_NEVER_ANSWERS";

/// The exit code after SIGTERM.
pub const TERMINATED: i32 = 143;

/// What a busybox container runs to behave as [`Behaviour::of`] says.
pub const SCRIPT: &str = "trap 'busybox sleep ${STOP_SECONDS:-1}; exit 143' TERM; \
    busybox sleep ${RUN_SECONDS:-2147483647} & wait; exit ${EXIT_CODE:-0}";

pub struct Behaviour {
    /// From SIGTERM to the end, if the grace period allows.
    pub stop: Duration,
    /// When the pod ends by itself. `None` if it runs on, or if its container would be restarted.
    pub lifetime: Option<Duration>,
    pub exit_code: i32,
    pub ready: bool,
    pub node_answers: bool,
}

impl Behaviour {
    /// Reads the first container's environment. The command `sleep N` also gives a lifetime.
    pub fn of(pod: &Pod) -> Self {
        let spec = pod.spec.as_ref();
        let container = spec.and_then(|spec| spec.containers.first());
        let variable = |name: &str| {
            let variable = container?.env.iter().flatten().find(|v| v.name == name)?;
            variable.value.as_deref()
        };
        let seconds = |text: &str| Duration::try_from_secs_f64(text.parse().ok()?).ok();
        let sleep = match container.and_then(|c| c.command.as_deref()) {
            Some([program, time]) if program == "sleep" => Some(time.as_str()),
            _ => None,
        };
        let exit_code = variable(EXIT_CODE)
            .and_then(|code| code.parse().ok())
            .unwrap_or(0);
        let ends = match spec.and_then(|spec| spec.restart_policy.as_deref()) {
            Some("Never") => true,
            Some("OnFailure") => exit_code == 0,
            _ => false,
        };
        Self {
            stop: variable(STOP_SECONDS)
                .and_then(seconds)
                .unwrap_or(Duration::from_secs(1)),
            lifetime: variable(RUN_SECONDS)
                .or(sleep)
                .and_then(seconds)
                .filter(|_| ends),
            exit_code,
            ready: variable(NEVER_READY).is_none(),
            node_answers: variable(NODE_NEVER_ANSWERS).is_none(),
        }
    }
}
