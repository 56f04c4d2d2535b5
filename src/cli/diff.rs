//! `matrix diff`

use super::{options, print, until};
use crate::{
    engine::Need,
    explain::defaults::differences,
    results::Severity,
    run::Wanted,
    spec::lock::Lock,
    toolchain::{Compiler, Toolkit},
};
use serde_json::json;

const WIDTH: usize = 100;

#[derive(Clone, Copy, Default, PartialEq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
}

#[derive(clap::Args)]
pub struct Args {
    /// The older toolkit, as in 12.9
    from: Toolkit,
    /// The newer toolkit, as in 13.0
    to: Toolkit,
    /// The host compiler for both; the default C++ standard depends on it
    #[arg(long, default_value = "gcc-12")]
    compiler: Compiler,
    #[arg(long, value_enum, default_value_t)]
    format: Format,
    #[command(flatten)]
    engine: options::Engine,
}

pub async fn run(args: Args) -> anyhow::Result<u8> {
    let needs = [args.from, args.to].map(|toolkit| Need::new(toolkit, args.compiler));
    let wanted = Wanted { toolchains: needs.to_vec(), ..Wanted::default() };
    let ask = args.engine.with(Lock::default(), wanted, async |host, stop| {
        until(stop, async { Ok(futures::try_join!(host.toolchains.get(&needs[0]), host.toolchains.get(&needs[1]))?) })
            .await
    });
    let (from, to) = ask.await?;
    let found = differences(&from.record, &to.record);
    if args.format == Format::Json {
        return print(&serde_json::to_string_pretty(
            &json!({ "schema": 1, "from": from.record, "to": to.record, "changes": found }),
        )?);
    }
    let mut text = format!(
        "CUDA {} (nvcc {}) to {} (nvcc {}), with {}\n",
        args.from,
        from.fingerprint().nvcc,
        args.to,
        to.fingerprint().nvcc,
        args.compiler
    );
    for (severity, title) in
        [(Severity::High, "Can break a build"), (Severity::Medium, "Changes what is built"), (Severity::Low, "Also")]
    {
        let mut entries = found.iter().filter(|difference| difference.severity == severity).peekable();
        if entries.peek().is_some() {
            text += &format!("\n{title}\n");
        }
        for difference in entries {
            let restore = difference.restore.as_ref().map(|flag| format!(" {flag} restores it.")).unwrap_or_default();
            text += &bullet(&format!("{}{restore}", difference.summary));
        }
    }
    print(&if found.is_empty() {
        text + "\nNo difference in defaults, options, archs, guards or formats."
    } else {
        text
    })
}

fn bullet(sentence: &str) -> String {
    let mut lines = vec!["  -".to_owned()];
    for word in sentence.split(' ') {
        if lines.last().is_some_and(|line| line.len() + word.len() >= WIDTH) {
            lines.push("   ".into());
        }
        lines.last_mut().expect("there is a line").push_str(&format!(" {word}"));
    }
    lines.join("\n") + "\n"
}
