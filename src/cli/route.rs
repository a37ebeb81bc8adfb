//! `route`.

use std::sync::Arc;

use clap::Args;
use dupmill::HashRing;
use dupmill_formats::live::LiveInputs;

use super::flags::ReadFlags;
use super::outcome::Outcome;
use super::stdout::RecordPrinter;
use super::terminal::Terminal;

/// Print NODE<TAB>line, giving each key to a node by consistent hashing
#[derive(Args)]
#[command(after_help = "\
Examples:
  dupmill route --node a=2 --node b urls.txt            a gets two thirds
  dupmill route --node a --node b --regex '//([^/]+)'   a host stays together")]
pub struct Route {
    /// A node, and its share of the keys [default weight: 1]; repeatable
    #[arg(long, required = true, value_name = "NAME[=WEIGHT]", value_parser = node)]
    node: Vec<(String, f64)>,

    #[command(flatten)]
    read: ReadFlags,
}

fn node(text: &str) -> Result<(String, f64), &'static str> {
    let (name, weight) = text.rsplit_once('=').unwrap_or((text, "1"));
    if name.trim().is_empty() || name.contains(char::is_control) {
        return Err("a node needs a name, without tabs or line ends");
    }
    if text.contains(',') {
        return Err("give --node once for each node, and write a weight with a point, as in a=1.5");
    }
    let weight = weight.trim().parse().map_err(|_| "a weight is a number, as in a=1.5")?;
    Ok((name.trim().into(), weight))
}

impl Route {
    pub fn run(self, terminal: &Arc<Terminal>) -> Outcome {
        let ring = HashRing::from_nodes(self.node)?;
        let inputs = LiveInputs::open(&self.read.into(), None, terminal.clone())?;
        let mut printer = RecordPrinter::new(inputs.terminator(), Some("node"));
        terminal.expect_output(true);
        inputs.read(true, |records, layout| {
            // A record without a key must still go somewhere, and always to the same node.
            let nodes = records.iter().map(|it| ring.node_for(it.key.unwrap_or(it.record)));
            printer.print(layout, nodes.zip(records.iter().map(|it| it.record)))
        })?;
        Ok(())
    }
}
