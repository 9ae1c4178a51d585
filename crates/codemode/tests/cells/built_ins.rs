//! The built-ins that the guest replaces, beside the engine's own, on generated input. A spare
//! argument, or one of another type, leads to the engine's.

use serde_json::{Value, json};

use crate::lab::{Lab, failure};

/// Runs `differs` many times, and gives the first few things that it returned.
fn differences(rounds: u32, differs: &str) -> Value {
    Lab::limited(json!({ "timeoutMs": 60_000 })).value(&format!(
        "let seed = 1;
        const below = limit => ((seed = Math.imul(seed, 1103515245) + 12345 >>> 0) >>> 8) % limit;
        const oneOf = (...choices) => choices[below(choices.length)];
        const some = (most, make) => Array.from({{ length: below(most + 1) }}, make);
        const outcome = work => {{ try {{ return work() }} catch (error) {{ return `${{error}}` }} }};
        return Array.from({{ length: {rounds} }}, () => {{ {differs} }}).filter(Boolean).slice(0, 3)"
    ))
}

#[test]
fn arrays_are_sorted_as_the_engine_sorts_them() {
    let differs = "
        const spread = oneOf(1, 3, 50, 1e6), slope = oneOf(0, 0, 1e3, -1e3);
        const rows = some(150, (_, id) => ({ id, rank: below(spread) + slope * id }));
        const compare = oneOf(
            (a, b) => a.rank - b.rank,
            (a, b) => (b.rank - a.rank) / 7,
            (a, b) => `${a.rank - b.rank}`,
            (a, b) => ({ valueOf: () => a.rank % 5 - b.rank % 5 || b.id - a.id }),
            () => oneOf(NaN, -0, undefined, null),
            () => 1n,
            () => { throw new Error('no order') },
        );
        const gap = below(rows.length + 1);
        const prepare = oneOf(
            ...Array(4).fill(array => array),
            array => (array[gap] = undefined, array),
            array => (delete array[gap], array),
            array => Object.freeze(array),
            array => ({ ...array, length: array.length }),
            array => new Proxy(array, {}),
            array => (class extends Array {}).from(array),
        );
        const method = oneOf([].sort, [].toSorted);
        const ids = array => Object.entries(array).map(([key, row]) => `${key}:${row?.id}`);
        const [ours, engines] = [[compare], [compare, 0]].map(given => {
            const array = prepare([...rows]);
            const result = outcome(() => {
                const sorted = method.apply(array, given);
                return [sorted === array, sorted.constructor.name, ids(sorted)];
            });
            return `${result} ${ids(array)}`;
        });
        return ours !== engines && [ours, engines]";
    assert_eq!(differences(400, differs), json!([]));
}

#[test]
fn an_order_that_contradicts_itself_or_changes_the_array_loses_no_item() {
    let differs = "
        const items = some(200, (_, id) => ({ id })), array = [...items];
        const meddle = oneOf(() => {}, () => array.length = 0, () => array.fill(0));
        const sorted = array.toSorted(() => (meddle(), below(3) - 1));
        const kept = new Set(sorted);
        return (sorted.length !== items.length || !items.every(item => kept.has(item))) && sorted";
    assert_eq!(differences(100, differs), json!([]));
}

#[test]
fn sorts_within_sorts_count_against_the_heap() {
    let code = "const items = Array(100_000).fill(1);
        const nest = () => items.sort(nest);
        nest()";
    let lab = Lab::limited(json!({ "memoryLimitBytes": 16 << 20 }));
    let result = lab.exec(code);
    failure(&result, "memory_limit_exceeded");
}

#[test]
fn values_are_written_as_the_engine_writes_them() {
    let differs = r#"
        const anyBits = () => new Float64Array(Uint16Array.from([0, 0, 0, 0], () => below(65536)).buffer)[0];
        const number = () => oneOf(1, -1) * oneOf(
            anyBits,
            () => below(1e6) / oneOf(3, 7, 100, 1024),
            () => (1 + below(1e7) / 9999991) * 10 ** (below(30) - 8),
            () => below(1e3) * 10 ** (below(30) - 8),
            () => 2 ** (below(80) - 20) + below(3) - 1,
        )();
        const text = () => some(4, () => oneOf(...'a1 "\\/\n\0\x1f\x7fé語😀\u2028', '\ud800')).join('');
        const value = depth => oneOf(
            number, number, text,
            () => oneOf(null, true, undefined, Symbol(), text, new Date(below(1e6)), Object(1)),
            ...depth < 3 ? [
                () => some(5, () => value(depth + 1)),
                () => Object.fromEntries(some(5, () => [text(), value(depth + 1)])),
                () => (inner => ({ toJSON: key => [key, inner] }))(value(depth + 1)),
            ] : [],
        )();
        const made = [value(0), some(10, number)];
        const [ours, engines] = [JSON.stringify(made), JSON.stringify(made, null)];
        return ours !== engines && [ours, engines]"#;
    assert_eq!(differences(2000, differs), json!([]));
}

#[test]
fn text_is_matched_as_the_engine_matches_it() {
    let differs = r"
        const parts = some(4, () => oneOf('a', 'b*', '(a|b)', '(?<n>é)?', '\\b', '^', '$', '.'));
        const flags = [...'dgimsuy'].filter(() => below(4) === 0).join('');
        const text = some(6, () => oneOf(...'abAé \n😀')).join(''), start = below(3);
        const [ours, engines] = [text, Object(text)].map(given => outcome(() => {
            const pattern = Object.assign(new RegExp(parts.join(''), flags), { lastIndex: start });
            const found = pattern[Symbol.match](given);
            return JSON.stringify([found && { ...found }, pattern.lastIndex]);
        }));
        return ours !== engines && [ours, engines]";
    assert_eq!(differences(1000, differs), json!([]));
}
