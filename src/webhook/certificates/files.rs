//! A certificate that someone else renews, such as cert-manager.

use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use tokio::io::AsyncReadExt;

use super::{Bundle, Identity};

const MAX_FILE_LEN: u64 = 1 << 20;

pub struct Files {
    pub certificate: PathBuf,
    pub key: PathBuf,
}

impl Files {
    /// Also gives what a client must trust: a `ca.crt` beside the certificate if that signed it,
    /// else the last certificate of the chain.
    pub async fn load(&self) -> anyhow::Result<(Identity, Bundle)> {
        let chain = Bundle::from_pem(&read("--tls-cert", &self.certificate).await?);
        let key = read("--tls-key", &self.key).await?;
        let identity = Identity::from_pem(&chain, &key).with_context(|| {
            let (certificate, key) = (self.certificate.display(), self.key.display());
            format!("cannot serve --tls-cert {certificate} with --tls-key {key}")
        })?;

        let beside = read("the CA", &self.certificate.with_file_name("ca.crt")).await;
        let mut trusted = Bundle::from_pem(&beside.unwrap_or_default());
        (trusted.0).retain(|ca| chain.iter().any(|link| link.is_signed_by(ca)));
        if trusted.is_empty() {
            trusted.0.extend(chain.last().cloned());
        }
        Ok((identity, trusted))
    }
}

async fn read(what: &str, path: &Path) -> anyhow::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = async {
        let file = tokio::fs::File::open(path).await?;
        let len = file.take(MAX_FILE_LEN + 1).read_to_end(&mut bytes).await?;
        ensure!(len as u64 <= MAX_FILE_LEN, "it is larger than 1 MiB");
        Ok(())
    };
    (read.await).with_context(|| format!("cannot read {what} {}", path.display()))?;
    Ok(bytes)
}

#[cfg(test)]
mod tests {
    use super::super::authority::Authority;
    use super::*;

    /// Writes a CA and a certificate as a mounted Secret would hold them, each through `edit`.
    fn write(folder: &Path, edit: impl Fn(String) -> String) -> (Files, Authority) {
        let authority = Authority::new("gate.test", jiff::Timestamp::now()).unwrap();
        for (name, bytes) in authority.to_data() {
            std::fs::write(folder.join(name), edit(String::from_utf8(bytes.0).unwrap())).unwrap();
        }
        let files = Files {
            certificate: folder.join("tls.crt"),
            key: folder.join("tls.key"),
        };
        (files, authority)
    }

    #[tokio::test]
    async fn files_saved_on_windows_load() {
        let folder = tempfile::tempdir().unwrap();
        let windows = |text: String| format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let (files, authority) = write(folder.path(), windows);
        assert_eq!(files.load().await.unwrap().1, authority.trusted);
    }

    #[tokio::test]
    async fn another_pair_s_parts_are_not_used() {
        let [own, other] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let (mut files, _) = write(own.path(), |text| text);
        let (other_files, _) = write(other.path(), |text| text);
        std::fs::copy(other.path().join("ca.crt"), own.path().join("ca.crt")).unwrap();
        assert_eq!(files.load().await.unwrap().1[0].hosts, ["gate.test"]);

        files.key = other_files.key;
        let error = format!("{:#}", files.load().await.unwrap_err());
        assert!(
            error.contains("the key is not the certificate's"),
            "{error}"
        );
    }
}
