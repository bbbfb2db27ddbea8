//! The values that both a command line and a manifest can give.

use std::time::Duration;

use clap::ValueEnum;
use clap::builder::{PossibleValue, PossibleValuesParser};
use tribunal_engine::frontends;

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Overflow {
    /// Keep the low bits
    Wrap,
    /// Violate the `errors` property
    Error,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Certify {
    /// Up to 200,000 states
    Auto,
    /// At any size
    Always,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum DataModel {
    /// 32 bits
    Ilp32,
    /// 64 bits
    Lp64,
}

pub fn languages() -> PossibleValuesParser {
    frontends::ALL.each_ref().map(|it| PossibleValue::new(it.names[0]).aliases(&it.names[1..])).into()
}

pub fn setting(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.trim().into(), value.trim().into())).ok_or("expected NAME=VALUE")
}

pub fn definition(text: &str) -> Result<(String, String), &'static str> {
    setting(text).or_else(|_| Ok((text.trim().into(), "1".into())))
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    const CENTURY: f64 = 3.2e9;
    let seconds = text.parse().ok().filter(|seconds| *seconds > 0.0).ok_or("expected a positive number of seconds")?;
    Ok(Duration::from_secs_f64(f64::min(seconds, CENTURY)))
}

pub fn size(text: &str) -> Result<u64, &'static str> {
    let bytes = parse_size::Config::new().with_binary().parse_size(text);
    bytes.ok().filter(|bytes| *bytes >= 1 << 20).ok_or("expected a size of at least 1M, such as 512M or 4G")
}
