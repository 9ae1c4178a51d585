//! A plus or a minus, as a locale writes it.

use fixed_decimal::Sign;
use icu_decimal::provider::DecimalSymbols;

use crate::parts::{LITERAL, Parts};

pub(super) struct WrittenSign<'a> {
    pub sign: Sign,
    before: &'a str,
    after: &'a str,
}

impl<'a> WrittenSign<'a> {
    pub(super) fn new(sign: Sign, symbols: &'a DecimalSymbols<'_>) -> Self {
        let (before, after) = match sign {
            Sign::None => ("", ""),
            Sign::Negative => (symbols.minus_sign_prefix(), symbols.minus_sign_suffix()),
            Sign::Positive => (symbols.plus_sign_prefix(), symbols.plus_sign_suffix()),
        };
        Self {
            sign,
            before,
            after,
        }
    }

    /// The sign where it stands when no pattern has a place for it.
    pub(super) fn around(&self, unsigned: &Parts) -> Parts {
        let mut parts = Parts::default();
        parts.push_trimmed(self.kind(), self.before);
        parts.append(unsigned);
        parts.push_trimmed(self.kind(), self.after);
        parts
    }

    pub(super) fn alone(&self) -> Parts {
        self.around(&Parts::default())
    }

    /// Without its marks of direction, for a pattern that has those already.
    pub(super) fn push_bare(&self, parts: &mut Parts) {
        for (kind, text) in self.alone().iter().filter(|(kind, _)| *kind != LITERAL) {
            parts.push(kind, text);
        }
    }

    fn kind(&self) -> &'static str {
        match self.sign {
            Sign::Positive => "plusSign",
            _ => "minusSign",
        }
    }
}
