//! Checks of our JSON reader and our allocator on any input. The property tests and the fuzz
//! targets share them.

use std::io;
use std::time::Duration;

use rquickjs::{Context, Function, Runtime};

use crate::blocks::{Blocks, PAGE};
use crate::decode;
use crate::outside::{Outside, set_outside};

/// Tells apart what `JSON.stringify` would not: the order of keys, `-0`, prototypes and property
/// flags.
const SAME: &str = "function same(a, b) {
    if (typeof a !== 'object' || a === null || b === null) return Object.is(a, b);
    const keys = Reflect.ownKeys(a);
    if (typeof b !== 'object' || Object.getPrototypeOf(a) !== Object.getPrototypeOf(b)) return \
                    false;
    return JSON.stringify(keys) === JSON.stringify(Reflect.ownKeys(b)) && keys.every((key) => {
        const [x, y] = [a, b].map((object) => Object.getOwnPropertyDescriptor(object, key));
        const flags = ['writable', 'enumerable', 'configurable'];
        return flags.every((flag) => x[flag] === y[flag]) && same(x.value, y.value);
    });
}; same";

thread_local! {
    static CONTEXT: Context =
        Context::full(&Runtime::new().expect("a runtime")).expect("a context");
}

/// Says whether our reader took the text. It may leave any text to the engine.
///
/// # Panics
/// It took the text, and the engine refuses that or reads another value from it.
pub fn compare_readers(text: &str) -> bool {
    CONTEXT.with(|context| {
        context.with(|ctx| {
            let Some(ours) = decode::parse(&ctx, text.as_bytes()) else {
                return false;
            };
            let engines = ctx
                .json_parse(text)
                .unwrap_or_else(|_| panic!("only we take {text:?}"));
            let same: Function<'_> = ctx.eval(SAME).expect("the comparison compiles");
            assert!(
                same.call::<_, bool>((ours, engines)).expect("a verdict"),
                "we misread {text:?}"
            );
            true
        })
    })
}

/// One thing that the engine does with its allocator. A block is named by any number.
#[derive(Debug, Clone, Copy)]
pub enum Step {
    /// Asks for a block of this size.
    Allocate(usize),
    /// Gives a block this size.
    Resize(usize, usize),
    /// Gives a block back.
    Free(usize),
}

/// A live block, and what it must hold.
struct Modelled {
    block: *mut u8,
    contents: Vec<u8>,
}

impl Modelled {
    /// Fills all that the block is said to have, so that one which overlaps another spoils that.
    ///
    /// # Safety
    /// `block` is a live block of some `Blocks`.
    unsafe fn filled(block: *mut u8, wanted: usize, seed: usize) -> Self {
        assert!(!block.is_null() && block.addr().is_multiple_of(8));
        // SAFETY: the block is live, and has as many bytes as `size` says.
        unsafe {
            let size = Blocks::size(block);
            assert!(
                size == wanted || (wanted < size && size == PAGE),
                "{size} bytes for {wanted}"
            );
            let contents: Vec<u8> = (seed..)
                .take(size)
                .map(|number| (number % 251) as u8)
                .collect();
            block.copy_from_nonoverlapping(contents.as_ptr(), size);
            Self { block, contents }
        }
    }

    /// # Safety
    /// `block` is live, and has at least `bytes` that have been written.
    unsafe fn is_in(&self, block: *mut u8, bytes: usize) -> bool {
        // SAFETY: by the caller's word.
        self.contents[..bytes] == *unsafe { std::slice::from_raw_parts(block, bytes) }
    }
}

/// Takes the steps on a fresh allocator.
///
/// # Panics
/// A block is misaligned or too small, or does not keep what was written to it.
pub fn compare_allocator_with_model(steps: &[Step]) {
    set_outside(&Nowhere);
    let mut blocks = Blocks::new();
    let mut live: Vec<Modelled> = Vec::new();
    let free_the_rest = std::iter::repeat_n(&Step::Free(0), steps.len());
    for (seed, step) in steps.iter().chain(free_the_rest).enumerate() {
        // SAFETY: `live` holds just the blocks that have been given out and not given back, each
        // filled to its size.
        unsafe {
            match *step {
                Step::Allocate(size) => {
                    live.push(Modelled::filled(blocks.allocate(size), size, seed))
                }
                Step::Resize(..) | Step::Free(_) if live.is_empty() => {}
                Step::Resize(which, size) => {
                    let old = live.swap_remove(which % live.len());
                    let moved = blocks.resize(old.block, size);
                    assert!(!moved.is_null() && old.is_in(moved, size.min(old.contents.len())));
                    live.push(Modelled::filled(moved, size, seed));
                }
                Step::Free(which) => {
                    let old = live.swap_remove(which % live.len());
                    assert!(old.is_in(old.block, old.contents.len()));
                    blocks.free(old.block);
                }
            }
        }
    }
}

/// The allocator only gives advice to the outside.
struct Nowhere;

impl Outside for Nowhere {
    fn time_zone(&self) -> Option<&str> {
        None
    }

    fn read(&self, _: &mut Vec<u8>) {
        self.exit()
    }

    fn write(&self, _: &[u8]) {
        self.exit()
    }

    fn exit(&self) -> ! {
        panic!("there is no host")
    }

    fn monotonic_time(&self) -> Duration {
        Duration::ZERO
    }

    fn wall_time(&self) -> Duration {
        Duration::ZERO
    }

    fn random(&self) -> io::Result<[u8; 16]> {
        Err(io::ErrorKind::Unsupported.into())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Valid JSON, spelt in every way that the grammar allows.
    fn json() -> impl Strategy<Value = String> {
        let escape = r#"\\["\\/bfnrt]|\\u00[0-9a-f]{2}|\\ud83d\\ude00"#;
        let text = format!(
            r#""([a-c0-2é語😀 ]|{escape}){{0,4}}"|"[aé]{{20,50}}"|"(__proto__|length|4294967295|-0|01)""#
        );
        let string = || proptest::string::string_regex(&text).unwrap();
        let number = r"-?(0|[1-9][0-9]{0,24})(\.[0-9]{1,20})?([eE][+-]?[0-9]{1,2})?";
        let leaf = prop_oneof![
            "null|true|false",
            number,
            r"-?[0-9](\.[0-9]{1,15})?",
            string()
        ]
        .boxed();
        let key = string().boxed();
        leaf.prop_recursive(4, 40, 6, move |value| {
            let member = (key.clone(), "[ \t\r\n]?", value.clone());
            let member = member.prop_map(|(key, blank, value)| format!("{key}{blank}:{value}"));
            prop_oneof![
                prop::collection::vec(value, 0..6)
                    .prop_map(|items| format!("[{}]", items.join(" ,"))),
                prop::collection::vec(member, 0..6)
                    .prop_map(|members| format!("{{{}}}", members.join(","))),
            ]
        })
    }

    fn step() -> impl Strategy<Value = Step> {
        let size = || {
            prop_oneof![
                0..64_usize,
                PAGE - 520..PAGE + 8,
                PAGE - 8..=PAGE,
                0..20_000_usize
            ]
        };
        prop_oneof![
            6 => size().prop_map(Step::Allocate),
            2 => (any::<usize>(), size()).prop_map(|(which, size)| Step::Resize(which, size)),
            2 => any::<usize>().prop_map(Step::Free),
        ]
    }

    fn seeded(cases: u32) -> ProptestConfig {
        ProptestConfig {
            cases,
            rng_seed: RngSeed::Fixed(1),
            failure_persistence: None,
            ..ProptestConfig::default()
        }
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn valid_json_is_read_as_the_engine_reads_it(text in json()) {
            prop_assert!(compare_readers(&text), "it was left to the engine");
        }

        #[test]
        fn damaged_json_is_never_read_otherwise(
            text in json(),
            at: prop::sample::Index,
            damage in r#"[\[\]{},:"\\0-9eE.+ u\x00\x0c\xa0-]?"#,
        ) {
            let mut letters: Vec<_> = text.chars().map(String::from).collect();
            let at = at.index(letters.len());
            letters[at] = damage;
            compare_readers(&letters.concat());
        }
    }

    proptest! {
        #![proptest_config(seeded(12))]

        /// The longer runs fill the first chunk of pages, and go on into the next.
        #[test]
        fn blocks_keep_what_was_written(steps in prop::collection::vec(step(), 0..3000)) {
            compare_allocator_with_model(&steps);
        }
    }
}
