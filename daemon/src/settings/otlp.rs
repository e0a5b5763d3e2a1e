//! The `[otlp]` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_decode::{Mapping, Preset};
use weir_expr::Period;

use super::Settings;

/// The spans that are received over gRPC and at `POST /v1/traces`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct OtlpSettings {
    /// Span attributes to take as the `case`, `activity`, `process` or `resource`.
    pub mapping: Mapping,
    /// How far out of order spans may come with no false alarm.
    pub lateness: Period,
}

impl OtlpSettings {
    /// The name of their source in metrics and accounts.
    pub const SOURCE: &str = "otlp-http";
}

impl Default for OtlpSettings {
    fn default() -> Self {
        Self { mapping: Mapping::default(), lateness: Preset::Otlp.lateness() }
    }
}

impl Settings {
    /// How received spans become events. The top-level mapping applies only if it too is for spans.
    pub fn otlp_mapping(&self) -> Mapping {
        let own = Mapping { preset: Some(Preset::Otlp), ..self.otlp.mapping.clone() };
        if self.mapping.preset == own.preset { own.or(self.mapping.clone()) } else { own }
    }
}
