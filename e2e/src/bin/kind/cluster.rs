//! The kind cluster, and the images that are loaded into it.

use std::path::Path;

use podgate_e2e::{Context, IMAGE, NEXT_IMAGE, Result, ensure};

use crate::assembly;
use crate::shell::Shell;

const STOCK_NODE: &str = "kindest/node:v1.34.3";
pub const IMAGE_TAG: &str = "current";
/// Of the image that the first release's chart runs.
pub const FIRST_IMAGE_TAG: &str = "first";

/// Deleted when dropped.
pub struct Kind<'a> {
    pub shell: &'a Shell,
    name: String,
}

/// Puts the binary where the Dockerfile's `prebuilt` target looks for it, for the image of this tag.
pub fn stage(shell: &Shell, binary: &Path, tag: &str) -> Result<()> {
    shell.require(&["docker", "kind"])?;
    let script = format!(r#"install -D -m 755 "$BINARY" "$SCRATCH/{tag}/podgate""#);
    shell.clone().with("BINARY", binary).run(&script).map(drop)
}

pub fn pull(shell: &Shell) -> Result<()> {
    shell.step("Pulling images");
    let script = format!(
        "docker pull {STOCK_NODE} && docker pull {IMAGE} && docker tag {IMAGE} {NEXT_IMAGE}"
    );
    shell.run(&script).map(drop)
}

impl<'a> Kind<'a> {
    pub fn stock(shell: &'a Shell) -> Result<Self> {
        Self::create(shell, &format!("--image={STOCK_NODE}"))
    }

    pub fn assembled(shell: &'a Shell) -> Result<Self> {
        assembly::make_images(shell)?;
        let image = assembly::NODE_IMAGE;
        Self::create(
            shell,
            &format!("--image={image} --config=e2e/kind/cluster.yaml"),
        )
    }

    fn create(shell: &'a Shell, flags: &str) -> Result<Self> {
        let images = [
            build_image(shell, IMAGE_TAG)?,
            build_image(shell, FIRST_IMAGE_TAG)?,
        ]
        .join(" ");
        shell.step("Creating the cluster");
        let name = format!("podgate-{:04x}", fastrand::u16(..));
        let kind = Self { shell, name };
        let name = &kind.name;
        shell.run(&format!(
            "kind create cluster --name={name} --wait=3m {flags}"
        ))?;
        shell.run(&format!(
            "kind load docker-image --name={name} {images} {IMAGE} {NEXT_IMAGE}"
        ))?;
        Ok(kind)
    }
}

impl Drop for Kind<'_> {
    fn drop(&mut self) {
        self.shell.step("Deleting the cluster");
        if let Err(error) = self
            .shell
            .run(&format!("kind delete cluster --name={}", self.name))
        {
            eprintln!("{error:#}");
        }
    }
}

/// Returns its name.
fn build_image(shell: &Shell, tag: &str) -> Result<String> {
    let image = format!("localhost/podgate:{tag}");
    shell.run(&format!(
        r#"docker build --tag={image} --target=prebuilt --file=Dockerfile "$SCRATCH/{tag}""#
    ))?;
    shell
        .run(&format!("docker run --rm --network=none {image} --version"))
        .context("the image does not run; is the binary static?")?;
    let details = &shell.json(&format!("docker image inspect {image}"))?[0];
    let size = details["Size"].as_u64().context("the image has no size")?;
    shell.step(&format!("The image takes {:.1} MB", size as f64 / 1e6));
    ensure!(
        details["Config"]["User"] == "65532:65532",
        "it must not run as root"
    );
    Ok(image)
}
