//! Fetching and unpacking one package.

use std::io::{self, BufReader, IsTerminal};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use indicatif::{ProgressBar, ProgressStyle};
use rattler_conda_types::{Channel, ChannelConfig};
use ruzstd::decoding::StreamingDecoder;
use sha2::{Digest, Sha256};
use ureq::tls::{RootCerts, TlsConfig};

const CHANNEL: &str = "conda-forge";
const ATTEMPTS: u32 = 3;

/// `file` is relative to the channel, such as `linux-64/zlib-1.3.1-0.conda`.
pub fn package_url(file: &str) -> Result<String> {
    // The root serves only channels that are local folders.
    let config = ChannelConfig::default_with_root_dir("/".into());
    Ok(Channel::from_name(CHANNEL, &config).base_url.url().join(file)?.into())
}

pub fn unpack(file: &str, sha256: &str, into: &Path, label: &str) -> Result<()> {
    let url = package_url(file)?;
    let name = file.rsplit('/').next().unwrap_or(file);
    let scratch = tempfile::tempdir_in(into)?;
    let archive = scratch.path().join(name);

    let mut attempt = 1;
    while let Err(error) = fetch(&url, &archive, &format!("{label} {name}")) {
        let refused = matches!(error.downcast_ref(), Some(ureq::Error::StatusCode(400..500)));
        if refused || attempt == ATTEMPTS {
            return Err(error);
        }
        eprintln!("{name}: {error}; trying again");
        attempt += 1;
    }
    let bytes = std::fs::read(archive)?;
    let found: String = Sha256::digest(&bytes).iter().map(|byte| format!("{byte:02x}")).collect();
    ensure!(found == sha256, "its SHA-256 is {found}, not {sha256}");
    if name.ends_with(".tar.bz2") {
        return Ok(tar::Archive::new(bzip2::read::MultiBzDecoder::new(&bytes[..])).unpack(into)?);
    }
    // A .conda file is a zip of two archives: the files, and what is known about them.
    let mut parts = zip::ZipArchive::new(io::Cursor::new(bytes))?;
    for index in 0..parts.len() {
        let part = parts.by_index(index)?;
        if part.name_raw().ends_with(b".tar.zst") {
            tar::Archive::new(StreamingDecoder::new(BufReader::new(part))?).unpack(into)?;
        }
    }
    Ok(())
}

fn fetch(url: &str, to: &Path, label: &str) -> Result<()> {
    #[expect(
        deprecated,
        reason = "it is not post-quantum, but packages are public and pinned by hash"
    )]
    let cryptography = rustls::crypto::ring::default_provider();
    // The system's certificates, since company networks add their own.
    let tls = TlsConfig::builder()
        .root_certs(RootCerts::PlatformVerifier)
        .unversioned_rustls_crypto_provider(cryptography.into())
        .build();
    let config = ureq::Agent::config_builder()
        .tls_config(tls)
        .timeout_connect(Some(Duration::from_secs(30)))
        .timeout_recv_response(Some(Duration::from_secs(3600)));
    let body = config.build().new_agent().get(url).call()?.into_body();

    let style = ProgressStyle::with_template("  {wide_msg} {bytes}/{total_bytes} [{bar:24}]")?;
    let bar = ProgressBar::new(body.content_length().unwrap_or(0));
    let bar = bar.with_style(style.progress_chars("=> ")).with_message(label.to_owned());
    if !io::stderr().is_terminal() {
        eprintln!("  {label}");
    }
    io::copy(&mut bar.wrap_read(body.into_reader()), &mut std::fs::File::create(to)?)?;
    bar.finish_and_clear();
    Ok(())
}
