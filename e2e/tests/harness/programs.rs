//! Getting the control plane's programs, from a stand-in for the release sites on loopback.

use std::convert::Infallible;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use bytes::Bytes;
use http_body_util::Full;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use podgate_e2e::programs::Sources;
use podgate_e2e::{Result, Sandbox, block_on};
use ring::digest::{SHA256, digest};
use tokio::net::TcpListener;

const VERSION: &str = "1.99.0";
const SERVERS: [&str; 4] = [
    "etcd",
    "kube-apiserver",
    "kube-controller-manager",
    "kube-scheduler",
];

#[test]
fn official_releases_are_downloaded_once() -> Result<()> {
    let site = Site::new()?;
    let programs = site.sources.obtain()?;
    assert_eq!(programs.version()?, VERSION);
    assert!(
        Command::new(programs.locate("etcd")?)
            .output()?
            .status
            .success()
    );

    fs::remove_dir_all(&site.root)?;
    assert_eq!(site.sources.obtain()?.version()?, VERSION);
    Ok(())
}

#[test]
fn a_download_with_a_wrong_checksum_is_refused_and_not_kept() -> Result<()> {
    let site = Site::new()?;
    for file in [site.kubernetes.join("kube-scheduler"), site.etcd.clone()] {
        let original = fs::read(&file)?;
        fs::write(&file, "damaged")?;
        let error = site.sources.obtain().unwrap_err().to_string();
        let name = file.file_name().unwrap().to_string_lossy();
        assert!(
            error.contains(&format!("{name} has the checksum")),
            "{error}"
        );
        assert!(!site.sources.cache.join(VERSION).join("bin").exists());
        fs::write(&file, original)?;
    }
    site.sources.obtain().map(drop)
}

#[test]
fn with_no_source_the_error_says_what_to_do() -> Result<()> {
    let site = Site::new()?;
    fs::remove_dir_all(&site.root)?;
    let error = site.sources.obtain().unwrap_err().to_string();
    for words in [
        "kube-apiserver is missing",
        "404",
        "on PATH; or install micromamba",
    ] {
        assert!(error.contains(words), "{error}");
    }
    Ok(())
}

#[test]
fn programs_on_the_path_are_used_unless_another_version_is_asked_for() -> Result<()> {
    let mut site = Site::new()?;
    for name in SERVERS {
        write_program(&Path::new(&site.sources.path).join(name), "1.50.0")?;
    }
    assert_eq!(site.sources.obtain()?.version()?, VERSION);
    site.sources.version = None;
    assert_eq!(site.sources.obtain()?.version()?, "1.50.0");
    Ok(())
}

/// Serves scripts laid out as the real releases are. Its sources have an empty path.
struct Site {
    sources: Sources,
    root: PathBuf,
    kubernetes: PathBuf,
    etcd: PathBuf,
    _sandbox: Sandbox,
}

impl Site {
    fn new() -> Result<Self> {
        let sandbox = Sandbox::new()?;
        let root = sandbox.folder().join("site");
        let arch = if cfg!(target_arch = "aarch64") {
            "arm64"
        } else {
            "amd64"
        };

        let kubernetes = root.join(format!("kubernetes/v{VERSION}/bin/linux/{arch}"));
        for name in SERVERS[1..].iter().chain(&["kubectl"]) {
            let program = kubernetes.join(name);
            write_program(&program, VERSION)?;
            fs::write(program.with_extension("sha256"), checksum(&program)?)?;
        }

        let folder = root.join("etcd/v3.6.4");
        let stem = format!("etcd-v3.6.4-linux-{arch}");
        let archive = format!("{stem}.tar.gz");
        write_program(&folder.join(&stem).join("etcd"), VERSION)?;
        Command::new("tar")
            .current_dir(&folder)
            .args(["-czf", &archive, &stem])
            .status()?;
        let etcd = folder.join(&archive);
        let sums = format!(
            "{:064}  etcd-v3.6.4-darwin.zip\n{}  {archive}\n",
            0,
            checksum(&etcd)?
        );
        fs::write(folder.join("SHA256SUMS"), sums)?;

        let url = serve(root.clone())?;
        let sources = Sources {
            path: sandbox.folder().join("path").into(),
            cache: sandbox.folder().join("cache"),
            kubernetes_releases: format!("{url}/kubernetes"),
            etcd_releases: format!("{url}/etcd"),
            version: Some(VERSION.into()),
        };
        Ok(Self {
            sources,
            root,
            kubernetes,
            etcd,
            _sandbox: sandbox,
        })
    }
}

fn write_program(path: &Path, version: &str) -> Result<()> {
    fs::create_dir_all(path.parent().unwrap())?;
    // Copied into place by another process: a file that this one had open for writing while a
    // neighbouring test forked could not be run ("text file busy").
    let draft = path.with_extension("draft");
    fs::write(&draft, format!("#!/bin/sh\necho Kubernetes v{version}\n"))?;
    Command::new("cp").arg(draft).arg(path).status()?;
    Ok(fs::set_permissions(
        path,
        fs::Permissions::from_mode(0o755),
    )?)
}

fn checksum(file: &Path) -> Result<String> {
    let sum = digest(&SHA256, &fs::read(file)?);
    Ok(sum
        .as_ref()
        .iter()
        .map(|byte| format!("{byte:02x}"))
        .collect())
}

fn serve(root: PathBuf) -> Result<String> {
    let answer = move |request: http::Request<_>| {
        let file = fs::read(root.join(&request.uri().path()[1..]));
        let response = http::Response::builder().status(if file.is_ok() { 200 } else { 404 });
        let body = Full::new(Bytes::from(file.unwrap_or_default()));
        async { Ok::<_, Infallible>(response.body(body).unwrap()) }
    };
    block_on(async {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let url = format!("http://{}", listener.local_addr()?);
        tokio::spawn(async move {
            while let Ok((stream, _)) = listener.accept().await {
                let server = hyper::server::conn::http1::Builder::new();
                tokio::spawn(
                    server.serve_connection(TokioIo::new(stream), service_fn(answer.clone())),
                );
            }
        });
        Ok(url)
    })
}
