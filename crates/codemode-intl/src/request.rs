//! The arguments of a constructor, read as JavaScript would coerce them.

use std::ops::RangeInclusive;

use codemode_advice::intl as advice;
use icu_locale::Locale;
use icu_locale::extensions::unicode::Key;
use serde_json::{Map, Value};

use crate::error::Error;
use crate::locale;

const MAX_BYTES: usize = 16 << 10;

/// Locales and options.
#[derive(Debug)]
pub struct Request {
    locales: Vec<Locale>,
    options: Map<String, Value>,
}

impl Request {
    /// Reads `[locales, options]`, either of which may be `null`. What follows them is ignored.
    ///
    /// # Errors
    /// A locale is malformed, or the text is over 16 KiB.
    pub fn parse(json: &str) -> Result<Self, Error> {
        if json.len() > MAX_BYTES {
            return Err(Error::Range(advice::TOO_MANY_OPTIONS.into()));
        }
        let mut arguments: Value =
            serde_json::from_str(json).map_err(|cause| Error::Type(cause.to_string()))?;
        let options = match arguments.get_mut(1).map(Value::take) {
            Some(Value::Object(options)) => options,
            _ => Map::new(),
        };
        Ok(Self {
            locales: locale::parse_list(&arguments[0])?,
            options,
        })
    }

    /// The locales in their canonical form, each once.
    pub fn canonical_locales(&self) -> Vec<String> {
        self.locales.iter().map(Locale::to_string).collect()
    }

    /// Those of them that there is data for.
    pub fn supported_locales(&self) -> Vec<String> {
        let supported = self.locales.iter().filter(|tag| locale::has_data(tag));
        supported.map(Locale::to_string).collect()
    }

    /// The first locale that there is data for, or else the default.
    pub(crate) fn locale(&self) -> Locale {
        let supported = self.locales.iter().find(|tag| locale::has_data(tag));
        supported.cloned().unwrap_or(locale::DEFAULT)
    }

    /// The same with these options, each of which overrides a keyword such as `-u-nu`.
    pub(crate) fn locale_with(&self, options: &[(&str, Key)]) -> Result<Locale, Error> {
        let mut locale = self.locale();
        for &(name, key) in options {
            if let Some(text) = self.text(name) {
                let value = text.parse().map_err(|_| Error::invalid(name, &text))?;
                locale.extensions.unicode.keywords.set(key, value);
            }
        }
        Ok(locale)
    }

    pub(crate) fn value(&self, name: &str) -> Option<&Value> {
        self.options.get(name)
    }

    pub(crate) fn text(&self, name: &str) -> Option<String> {
        self.value(name).map(|value| match value {
            Value::String(text) => text.clone(),
            other => other.to_string(),
        })
    }

    pub(crate) fn flag(&self, name: &str) -> Option<bool> {
        self.value(name).map(|value| match value {
            Value::Null => false,
            Value::Bool(flag) => *flag,
            Value::Number(number) => number.as_f64() != Some(0.0),
            Value::String(text) => !text.is_empty(),
            _ => true,
        })
    }

    pub(crate) fn integer(
        &self,
        name: &str,
        range: RangeInclusive<i16>,
    ) -> Result<Option<i16>, Error> {
        let Some(text) = self.text(name) else {
            return Ok(None);
        };
        let (least, most) = range.into_inner();
        match text.trim().parse::<f64>() {
            Ok(number) if (least.into()..=most.into()).contains(&number) => Ok(Some(number as i16)),
            _ => Err(Error::Range(advice::out_of_range(name, least, most))),
        }
    }

    /// The entry that the option names.
    pub(crate) fn choice<T: Copy>(
        &self,
        name: &str,
        entries: &[Choice<T>],
    ) -> Result<Option<Choice<T>>, Error> {
        let Some(text) = self.text(name) else {
            return Ok(None);
        };
        match entries.iter().find(|(word, _)| *word == text) {
            Some(entry) => Ok(Some(*entry)),
            None => {
                let words: Vec<_> = entries.iter().map(|(word, _)| *word).collect();
                Err(Error::Range(advice::no_choice(name, &text, &words)))
            }
        }
    }

    /// The same, with the first entry as the default.
    pub(crate) fn choice_or_first<T: Copy>(
        &self,
        name: &str,
        entries: &[Choice<T>],
    ) -> Result<Choice<T>, Error> {
        Ok(self.choice(name, entries)?.unwrap_or(entries[0]))
    }
}

/// A word that an option may be, and what it means.
pub(crate) type Choice<T> = (&'static str, T);
