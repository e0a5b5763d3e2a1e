//! The matrix and the findings of some logs: `cargo run -p weir-pipeline --example orders -- rules.toml orders.csv`.

use weir_decode::{Decoder, Mapping};
use weir_pipeline::{Filter, Logs, Pipeline, Reading, RiskOptions};
use weir_rules::{Engine, RuleFile, Rules};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let (rules, patterns) = arguments.split_first().ok_or("give a rules file, and then logs")?;
    let decoder = Decoder::new(&Mapping::default())?;
    let logs = || Logs { decoder: &decoder, patterns };
    let pipeline = Pipeline::new(Filter::default(), std::env::temp_dir());

    let risk = pipeline.risk(logs(), &RiskOptions::default(), &mut Reading::default())?;
    for cell in risk.matrix.cells() {
        println!("{} meets {}: exposure {:.2}", cell.activity, cell.other, cell.exposure);
    }

    let rules = Rules::compile(&[RuleFile { name: rules.clone(), text: std::fs::read_to_string(rules)? }])?;
    let mut engine = Engine::new(rules, Engine::DEFAULT_MAX_OPEN);
    for finding in pipeline.findings(logs(), &mut engine, None, &mut Reading::default())? {
        println!("{}: {}", finding.case, finding.message);
    }
    Ok(())
}
