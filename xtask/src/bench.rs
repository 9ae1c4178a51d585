//! The whole gateway, as a client sees it. Every answer is checked, and the output is Markdown.

use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::Result;
use codemode_fixtures::stdio::Gateway;
use codemode_fixtures::{http, mock_server, processes};
use serde_json::{Value, json};

const TIME_PER_ROW: Duration = Duration::from_millis(700);
const LOAD_TIME: Duration = Duration::from_secs(3);
const ONE_CALL: &str = "return (await MCP.m.echo({ n: 1 })).value.n";

const SORT_NAMES: &str = "
    const names = Array.from({ length: 10000 }, (_, i) => 'Zoë Ådahl ' + (i * 7919 % 10007).toString(36));
    return names.sort((a, b) => a.localeCompare(b)).length";

fn config(flags: &[&str]) -> Value {
    let limits =
        json!({ "maxSuspendedRuns": 1000, "memoryLimitBytes": 256 << 20, "timeoutMs": 60_000 });
    json!({ "tools": { "codeMode": limits }, "mcpServers": { "m": mock_server(flags) } })
}

fn milliseconds(action: impl FnOnce()) -> f64 {
    let began = Instant::now();
    action();
    began.elapsed().as_secs_f64() * 1000.0
}

/// Sorted times of as many repeats as fit, and at least five.
fn sample(time: Duration, mut action: impl FnMut()) -> Vec<f64> {
    let began = Instant::now();
    let mut times = Vec::new();
    while times.len() < 5 || began.elapsed() < time {
        times.push(milliseconds(&mut action));
    }
    times.sort_by(f64::total_cmp);
    times
}

fn median(action: impl FnMut()) -> f64 {
    middle(sample(TIME_PER_ROW, action))
}

fn cell(gateway: &mut Gateway, code: &str, want: u64) -> f64 {
    median(|| assert_eq!(gateway.value(code), want))
}

fn calls_in_a_row(count: u64) -> String {
    format!(
        "let sum = 0; for (let i = 0; i < {count}; i++) sum += (await MCP.m.echo({{ n: 1 \
         }})).value.n; return sum"
    )
}

pub(crate) fn run(program: &Path) -> Result<()> {
    latency(program);
    durability(program);
    rules(program);
    println!("\n| growth | usual | ten times | ratio |\n|---|---|---|---|");
    growth(program);
    println!(
        "\n| HTTP clients | cells a second | p50, ms | p99, ms | memory, MB \
         |\n|---|---|---|---|---|"
    );
    for clients in [20, 200] {
        load(program, clients);
    }
    Ok(())
}

fn latency(program: &Path) {
    let config = config(&[]);
    println!("| latency | median, ms |\n|---|---|");
    println!(
        "| start, one call and exit | {:.2} |",
        median(|| assert_eq!(Gateway::start(program, &config).value(ONE_CALL), 1))
    );
    let mut gateway = Gateway::start(program, &config);
    for (name, code, want) in [
        ("empty cell", "return 1", 1),
        (
            "TypeScript cell",
            "enum E { A = 1 } const e: E = E.A; return e",
            1,
        ),
        ("one call", ONE_CALL, 1),
        ("100 calls in a row", &calls_in_a_row(100), 100),
        (
            "16 calls at once",
            "return (await Promise.all(Array.from({ length: 16 }, () => MCP.m.echo({})))).length",
            16,
        ),
        ("yield and wait", "await yield_control(); return 1", 1),
        ("10,000 names sorted by localeCompare", SORT_NAMES, 10_000),
    ] {
        println!("| {name} | {:.2} |", cell(&mut gateway, code, want));
    }
}

fn durability(program: &Path) {
    let mut durable = config(&[]);
    durable["tools"]["codeMode"]["durable"] = true.into();
    let mut gateways = [config(&[]), durable].map(|config| Gateway::start(program, &config));
    let write = "await MCP.m.say({ text: '' });";
    let writes = |count| format!("for (let i = 0; i < {count}; i++) {write} return 1");
    println!("\n| ms | in memory | durable, in SQLite |\n|---|---|---|");
    for (name, code) in [
        ("one read", ONE_CALL),
        ("one write", &writes(1)),
        ("100 writes in a row", &writes(100)),
        ("yield and wait", "await yield_control(); return 1"),
    ] {
        let [plain, durable] = gateways.each_mut().map(|gateway| cell(gateway, code, 1));
        println!("| {name} | {plain:.2} | {durable:.2} |");
    }
}

/// The gateways take turns, since the difference is smaller than the machine's drift.
fn rules(program: &Path) {
    let with_twenty = |rule: &dyn Fn(usize) -> Value| {
        let mut config = config(&[]);
        config["tools"]["rules"] = (0..20).map(rule).collect();
        config
    };
    let after = |n| json!({ "tools": ["*"], "after": [format!("mcp:web{n}:*")], "then": "deny" });
    let unless = |n| {
        let schema = json!({ "properties": { "n": { "maximum": n + 1 } }, "required": ["n"] });
        json!({ "tools": ["*"], "unless": schema, "then": "ask" })
    };
    let either = |n| if n % 2 == 0 { after(n) } else { unless(n) };
    let configs = [config(&[]), with_twenty(&either)];
    let code = calls_in_a_row(100);
    // Two gateways that are alike can differ by more than the rules cost, so many pairs are tried.
    let ratio_of_a_pair = |_| {
        let mut gateways = configs.each_ref().map(|it| Gateway::start(program, it));
        let mut turn = |side: usize| milliseconds(|| assert_eq!(gateways[side].value(&code), 100));
        middle((0..21).map(|_| turn(1) / turn(0)).collect())
    };
    let ratio = middle((0..41).map(ratio_of_a_pair).collect());
    println!("\nUnder twenty rules, 100 calls in a row take {ratio:.3} times as long.");
}

fn middle(mut values: Vec<f64>) -> f64 {
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

fn growth(program: &Path) {
    growth_with_tools(program);
    let mut gateway = Gateway::start(program, &config(&[]));
    growth_with_parked_cells(&mut gateway);
    growth_with_cell_size(&mut gateway);
}

/// Prints a row for each figure, measured at the usual size and at ten times that.
fn compare<const N: usize>(names: [&str; N], usual: u64, mut measure: impl FnMut(u64) -> [f64; N]) {
    let small = measure(usual);
    let large = measure(10 * usual);
    for ((name, small), large) in names.into_iter().zip(small).zip(large) {
        let ratio = large / small;
        println!("| {name} | {small:.2} | {large:.2} | {ratio:.1} |");
    }
}

fn growth_with_tools(program: &Path) {
    let names = [
        "2,000 tools: start, ms",
        "2,000 tools: first search, ms",
        "2,000 tools: a search, ms",
        "2,000 tools: one call, ms",
        "2,000 tools: memory, MB",
    ];
    let search = "return (await MCP.$search('close the open ticket')).length";
    compare(names, 2000, |count| {
        let mut gateway = Gateway::start(program, &config(&[&format!("--tools={count}")]));
        let start = milliseconds(|| assert_eq!(gateway.value(ONE_CALL), 1));
        let first = milliseconds(|| assert_eq!(gateway.value(search), 8));
        [
            start,
            first,
            cell(&mut gateway, search, 8),
            cell(&mut gateway, ONE_CALL, 1),
            processes::megabytes(gateway.process.id()),
        ]
    });
}

fn growth_with_parked_cells(gateway: &mut Gateway) {
    let host = gateway.process.id();
    let names = [
        "64 parked cells: memory, MB",
        "64 parked cells: one call beside them, ms",
    ];
    compare(names, 64, |count| {
        let before = processes::megabytes(host);
        let parked: Vec<_> = (0..count)
            .map(|_| gateway.exec("await yield_control(); return 1"))
            .collect();
        let memory = processes::megabytes(host) - before;
        let one_call = cell(gateway, ONE_CALL, 1);
        for waiting in parked {
            assert_eq!(gateway.settle(waiting)["value"], 1);
        }
        [memory, one_call]
    });
}

fn growth_with_cell_size(gateway: &mut Gateway) {
    compare(["a 1.5 MB result, ms"], 20_500, |count| {
        let code = format!("return (await MCP.m.rows({{ count: {count} }})).value.rows.length");
        [cell(gateway, &code, count)]
    });
    compare(["1,000 calls in a row, ms"], 1000, |count| {
        [cell(gateway, &calls_in_a_row(count), count)]
    });
    let names = ["100 kB of JavaScript, ms", "100 kB of TypeScript, ms"];
    compare(names, 5000, |lines| {
        ["sum += (1 + 0) * 1;\n", "sum += 1 as number;\n"].map(|line| {
            let code = format!("let sum = 0;\n{}return sum", line.repeat(lines as usize));
            cell(gateway, &code, lines)
        })
    });
}

/// Each client has a session, and sends one-call cells one after another.
fn load(program: &Path, clients: usize) {
    let (gateway, url) = http::gateway(program, &config(&[]));
    let clients: Vec<_> = (0..clients)
        .map(|_| http::Client::new(&url, None).greeted())
        .collect();
    let arguments = &json!({ "code": ONE_CALL });
    let began = Instant::now();
    let mut times: Vec<f64> = std::thread::scope(|scope| {
        let work = |client| {
            scope.spawn(move || {
                sample(LOAD_TIME, || {
                    assert_eq!(http::Client::call(client, "exec", arguments)["value"], 1)
                })
            })
        };
        let threads: Vec<_> = clients.iter().map(work).collect();
        threads
            .into_iter()
            .flat_map(|thread| thread.join().expect("every answer is right"))
            .collect()
    });
    let rate = times.len() as f64 / began.elapsed().as_secs_f64();
    times.sort_by(f64::total_cmp);
    let [middle, tail] = [50, 99].map(|share| times[times.len() * share / 100]);
    let memory = processes::megabytes(gateway.process.id());
    println!(
        "| {} | {rate:.0} | {middle:.1} | {tail:.1} | {memory:.0} |",
        clients.len()
    );
}
