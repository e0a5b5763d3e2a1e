//! A command that uses every host callback.

use std::collections::BTreeMap;
use std::path::PathBuf;

use weir_sdk::schemas::Row;
use weir_sdk::{Console, Exit, Order, Result};

use crate::Tally;

/// Count the events of each case
#[derive(clap::Args)]
pub(crate) struct Arguments {
    /// The logs
    #[arg(value_name = "LOG", required = true)]
    logs: Vec<PathBuf>,
    /// Exit with status 1 if a case has more events than this
    #[arg(long, short = 'n', value_name = "N", default_value_t = 100)]
    most: u64,
    /// Write the matrix instead
    #[arg(long)]
    matrix: bool,
    /// Write these words instead
    #[arg(long, value_name = "WORD")]
    say: Vec<String>,
}

pub(crate) fn tally(arguments: Arguments, console: &dyn Console) -> Result<Exit> {
    if arguments.matrix {
        return console.write_table(&console.matrix(&arguments.logs)?).map(|()| Exit::Fine);
    }
    if !arguments.say.is_empty() {
        let words = format!("{}: {}", console.format(), arguments.say.join("|"));
        return console.write_document(words.as_bytes()).map(|()| Exit::Fine);
    }
    let mut counts = BTreeMap::<String, u64>::new();
    console.events(&arguments.logs, Order::EventTime, &mut |events| {
        for event in events.iter() {
            assert!(event.activity() != "trap", "planted panic");
            *counts.entry(event.case().unwrap_or_default().into()).or_default() += 1;
        }
        Ok(())
    })?;
    let rows = Vec::from_iter(counts.into_iter().map(|(case, events)| Tally { case, events }));
    console.write_table(&Tally::to_batch(&rows))?;
    Ok(if rows.iter().any(|row| row.events > arguments.most) { Exit::Findings } else { Exit::Fine })
}
