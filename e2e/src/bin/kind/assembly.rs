//! A node image from packages, for hosts that can pull none.
//!
//! The run moves into network, mount and process namespaces of its own, with a Docker daemon of
//! its own. The host's firewall stays as it is, and whatever was started ends with the run.

use std::fs;
use std::path::Path;

use podgate_e2e::programs::Sources;
use podgate_e2e::{IMAGE, NEXT_IMAGE, Result, block_on, ensure, eventually, json, repository};

use crate::shell::Shell;

pub const NODE_IMAGE: &str = "localhost/node:1";
const PACKAGES: &str =
    "busybox-static,containerd,containernetworking-plugins,iptables,mount,procps,runc";
const PATH: &str = "/usr/local/bin:/usr/bin:/usr/sbin:/bin:/sbin";
const SERVERS: [&str; 4] = [
    "kube-apiserver",
    "kube-controller-manager",
    "kube-proxy",
    "kube-scheduler",
];
const NODE_PROGRAMS: [&str; 3] = ["kubeadm", "kubectl", "kubelet"];
/// Relative, so that containers stay within the limits of whoever runs this.
const CGROUP: &str = "podgate-kind";

/// Fetches the packages, then runs this program again in the new namespaces.
pub fn run_isolated(shell: &Shell) -> Result<()> {
    ensure!(
        shell.run("id -u")?.trim() == "0",
        "assembling a node image needs root"
    );
    shell.require(&[
        "dockerd",
        "etcd",
        "ip",
        "iptables",
        "mmdebstrap",
        "runc",
        "unshare",
    ])?;
    shell.require(&[&SERVERS[..], &NODE_PROGRAMS].concat())?;

    let cache = Sources::from_environment().cache;
    fs::create_dir_all(&cache)?;
    let debian = cache.canonicalize()?.join("bookworm-node.tar");
    let shell = shell.clone().with("DEBIAN", &debian);
    if !debian.exists() {
        shell.step("Fetching Debian's packages");
        shell.run(&format!(
            r#"mmdebstrap --variant=essential --include={PACKAGES} \
                 --dpkgopt='path-exclude=/usr/share/'{{doc,locale,man}}'/*' bookworm "$SCRATCH/debian.tar"
               mv "$SCRATCH/debian.tar" "$DEBIAN.part" && mv "$DEBIAN.part" "$DEBIAN""#
        ))?;
    }

    // The shell stays as process 1, to reap what Docker orphans.
    let status = (shell.command("unshare"))
        .args(["--net", "--pid", "--mount-proc", "--kill-child"])
        .args([
            "bash",
            "-c",
            r#"trap 'exit 130' INT TERM; "$@" <&0 & wait $!"#,
            "init",
        ])
        .args(std::env::current_exe().ok())
        .args(std::env::args_os().skip(1))
        .arg("--inside")
        .arg(&shell.scratch)
        .status()?;
    shell.run(&format!(
        "find /sys/fs/cgroup -depth -type d -path '*/{CGROUP}*' -delete 2>/dev/null || true"
    ))?;
    ensure!(status.success(), "the run in kind failed");
    Ok(())
}

pub fn start_docker(scratch: &Path) -> Result<Shell> {
    let socket = format!("unix://{}/docker.sock", scratch.display());
    let settings = json!({
        "hosts": [socket],
        "data-root": scratch.join("docker"),
        "exec-root": scratch.join("run"),
        "pidfile": scratch.join("docker.pid"),
        "cgroup-parent": CGROUP,
        "exec-opts": ["native.cgroupdriver=cgroupfs"],
        "runtimes": {"modest": {"path": repository().join("e2e/kind/runc.sh")}},
        "default-runtime": "modest",
    });
    fs::write(scratch.join("docker.json"), settings.to_string())?;
    let shell = Shell::new(scratch).with("DOCKER_HOST", socket);
    shell.step("Starting a private Docker daemon");
    // An empty /run keeps the daemon from finding the host's containerd.
    shell.run(
        r#"ip link set lo up
           mount -t tmpfs tmpfs /run
           dockerd --config-file="$SCRATCH/docker.json" &>"$SCRATCH/docker.log" &"#,
    )?;
    let answers = r#"docker info || { tail "$SCRATCH/docker.log"; false; }"#;
    block_on(eventually("Docker answers", async || shell.run(answers)))?;
    Ok(shell)
}

pub fn make_images(shell: &Shell) -> Result<()> {
    shell.step("Assembling the node image");
    let version = shell.run("kubeadm version --output=short")?;
    let version = version.trim();
    let mut inner = vec![
        "localhost/pause:1".to_owned(),
        "localhost/etcd:3.4.16".into(),
    ];
    shell.run(&format!(
        r#"cd "$SCRATCH" && mkdir -p busybox/bin
           tar -xOf "$DEBIAN" --wildcards '*bin/busybox' >busybox/bin/busybox
           chmod +x busybox/bin/busybox
           for applet in sh sleep; do ln -s busybox "busybox/bin/$applet"; done
           tar -cf busybox.tar -C busybox .
           docker import --change='ENV PATH=/bin' busybox.tar {IMAGE}
           docker tag {IMAGE} {NEXT_IMAGE}
           docker import --change='ENTRYPOINT ["/bin/sleep", "inf"]' busybox.tar {}"#,
        inner[0]
    ))?;

    // One image holds every server, and goes by each one's name.
    import(
        shell,
        "servers",
        &[&SERVERS[..], &["etcd"]].concat(),
        "",
        &inner[1],
    )?;
    for server in SERVERS {
        inner.push(format!("localhost/{server}:{version}"));
        shell.run(&format!(
            "docker tag {} localhost/{server}:{version}",
            inner[1]
        ))?;
    }
    shell.run(&format!(
        r#"cp -r e2e/kind/node "$SCRATCH/node" && cd "$SCRATCH/node/kind"
           printf {version} >version
           docker save --output=images.tar {}"#,
        inner.join(" ")
    ))?;
    let boot = r#"--change='ENTRYPOINT ["/kind/boot.sh"]'"#;
    import(shell, "node", &NODE_PROGRAMS, boot, NODE_IMAGE)
}

/// Makes an image of Debian, `programs`, and whatever is in the scratch folder's `folder`.
fn import(shell: &Shell, folder: &str, programs: &[&str], flags: &str, tag: &str) -> Result<()> {
    let programs = programs.join(" ");
    let script = format!(
        r#"cd "$SCRATCH" && mkdir -p {folder}/usr/local/bin
           for program in {programs}; do cp "$(command -v "$program")" {folder}/usr/local/bin; done
           tar -xf "$DEBIAN" -C {folder} --skip-old-files --exclude='./dev/*'
           tar -cC {folder} . | docker import {flags} --change='ENV PATH={PATH}' - {tag}
           rm -r {folder}"#
    );
    shell.run(&script).map(drop)
}
