//! The entry to decoding.

use std::sync::Arc;

use weir_schemas::Events;

use crate::mapping::{Role, UNTIMED};
use crate::preset::Memory;
use crate::record::{NO_TIME_FIELD, path_steps};
use crate::time::TimeSettings;
use crate::{DecodeError, Mapping, Preset};

/// Turns bytes into events by one [`Mapping`]. Clones are cheap.
///
/// | to read | use |
/// |---|---|
/// | whole logs | [`Self::read_logs`] |
/// | Arrow tables | [`Self::read_tables`] |
/// | a file that grows | [`Self::layout`], then [`Self::decode_lines`] or [`Self::read_document`] |
/// | messages | [`Self::messages`] |
#[derive(Clone, Debug)]
pub struct Decoder(Arc<Settings>);

#[derive(Debug)]
struct Settings {
    mapping: Mapping,
    times: TimeSettings,
    /// For a preset that reads records itself, the paths into its attributes that the user named.
    overrides: Vec<(Role, Vec<String>)>,
    memory: Memory,
    /// Whether a whole log may lack times.
    accepts_untimed: bool,
}

impl Decoder {
    /// Fails on an unknown time zone or time format, or a field that the preset leaves no choice in.
    pub fn new(mapping: &Mapping) -> Result<Self, DecodeError> {
        let mut overrides = Vec::new();
        if let Some(preset) = mapping.preset.filter(|preset| !preset.has_plain_rows()) {
            for (role, field) in mapping.named() {
                if !matches!(role, Role::Case | Role::Activity | Role::Process | Role::Resource) {
                    return Err(DecodeError::new(
                        format_args!("--{role}"),
                        format_args!("--preset {preset} settles this"),
                    ));
                }
                overrides.push((role, path_steps(field)));
            }
        }
        let times = TimeSettings::new(mapping)?;
        let mapping = mapping.clone();
        Ok(Self(Arc::new(Settings { mapping, times, overrides, memory: Memory::default(), accepts_untimed: false })))
    }

    /// A decoder whose [`Self::read_logs`] takes a log with no times too. Its events get
    /// [ordinals](weir_schemas::Time::ordinal), in the order of the file.
    #[must_use]
    pub fn accepting_untimed(&self) -> Self {
        Self(Arc::new(Settings { accepts_untimed: true, ..self.settings() }))
    }

    /// The settings that it was made from.
    pub fn mapping(&self) -> &Mapping {
        &self.0.mapping
    }

    /// Whether what it makes of a record depends on earlier ones. Such a decoder and its clones must get them in order.
    pub fn remembers(&self) -> bool {
        self.recalls() || self.mapping().preset == Some(Preset::Otlp)
    }

    /// Whether those may be from long before, so that after a restart it must [recall](Self::recall) them.
    pub fn recalls(&self) -> bool {
        matches!(self.mapping().preset, Some(Preset::Zeebe | Preset::Openlineage))
    }

    /// Learns again from events that were decoded before a restart, oldest first.
    pub fn recall(&self, events: &Events) {
        if let Some(preset) = self.mapping().preset.filter(|_| self.recalls()) {
            let events = events.iter().filter(|event| event.instance().is_some());
            events.for_each(|event| preset.recall(event, self.memory()));
        }
    }

    /// What it [remembers](Self::remembers), for [`Self::with_memory`].
    pub fn save_memory(&self) -> postcard::Result<Vec<u8>> {
        postcard::to_stdvec(self.memory())
    }

    /// A decoder with the same settings, which goes on from a `saved` memory.
    pub fn with_memory(&self, saved: &[u8]) -> postcard::Result<Self> {
        Ok(Self(Arc::new(Settings { memory: postcard::from_bytes(saved)?, ..self.settings() })))
    }

    pub(crate) fn memory(&self) -> &Memory {
        &self.0.memory
    }

    pub(crate) fn overrides(&self) -> &[(Role, Vec<String>)] {
        &self.0.overrides
    }

    /// A decoder with the same settings and a memory of its own, for looking ahead.
    pub fn detached(&self) -> Self {
        let mut settings = self.settings();
        settings.memory.is_quiet = true;
        Self(Arc::new(settings))
    }

    /// Has `check` look at the head of the log `name`, and gives the decoder that passes with what it found.
    pub(crate) fn fit<T>(
        &self,
        name: &str,
        check: impl Fn(&Self) -> Result<T, DecodeError>,
    ) -> Result<(Self, T), DecodeError> {
        let names_time = [Role::Start, Role::End, Role::Time].iter().any(|&role| self.mapping().field(role).is_some());
        match check(self) {
            Err(error) if self.0.accepts_untimed && !names_time && error.to_string().contains(NO_TIME_FIELD) => {
                tracing::warn!("{name}: no field holds a time, so the order in the file is the order; see --time");
                let mapping = Mapping { time_format: Some(UNTIMED.into()), ..self.mapping().clone() };
                let untimed = Self(Arc::new(Settings { mapping, ..self.settings() }));
                check(&untimed).map(|found| (untimed, found))
            }
            found => found.map(|found| (self.clone(), found)),
        }
    }

    /// Its settings, with an empty memory.
    fn settings(&self) -> Settings {
        let Settings { mapping, times, overrides, accepts_untimed, .. } = &*self.0;
        Settings {
            mapping: mapping.clone(),
            times: times.clone(),
            overrides: overrides.clone(),
            memory: Memory::default(),
            accepts_untimed: *accepts_untimed,
        }
    }

    pub(crate) fn time_settings(&self) -> &TimeSettings {
        &self.0.times
    }
}
