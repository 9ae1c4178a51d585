//! Executors, and many runs at once.

use codemode::{Executor, RunOptions};
use serde_json::json;

use crate::lab::{Lab, as_json};

const CELL: &str =
    "const first = tools.echo({ n: 1 }); await yield_control(); return (await first).n + 1";

#[test]
fn any_spawner_will_do() {
    let executor = Executor::from_fn(|task| drop(std::thread::spawn(|| Executor::block_on(task))));
    assert_eq!(
        Lab::with(json!({}), |builder| builder.executor(executor)).value(CELL),
        2
    );
}

#[cfg(feature = "tokio")]
#[tokio::test]
async fn under_tokio_tools_may_use_tokio_also_while_suspended() {
    let (sender, slept) = futures_channel::oneshot::channel();
    let sender = std::sync::Mutex::new(Some(sender));
    let nap = codemode::tool_fn("nap", "", move |(), _| {
        let sender = sender.lock().unwrap().take().unwrap();
        async {
            tokio::time::sleep(std::time::Duration::from_millis(1)).await;
            Ok(sender.send(()).is_ok())
        }
    });
    let executor = Executor::tokio(tokio::runtime::Handle::current());
    let lab = Lab::with(json!({}), |builder| {
        builder
            .executor(executor)
            .plugin(codemode::Plugin::new("p").tool(nap))
    });
    let waiting = lab
        .run
        .exec("const nap = tools.nap(); await yield_control(); return nap")
        .await;
    slept.await.unwrap();
    assert_eq!(
        as_json(&lab.run.wait(waiting.run_id().unwrap()).await)["value"],
        true
    );
}

#[tokio::test]
async fn the_default_executor_can_be_awaited_from_tokio() {
    let lab = Lab::new();
    let waiting = lab.run.exec(CELL).await;
    assert_eq!(
        as_json(&lab.run.wait(waiting.run_id().unwrap()).await)["value"],
        2
    );
}

#[test]
fn many_runs_side_by_side_each_get_their_own_answers() {
    let lab = Lab::new();
    std::thread::scope(|scope| {
        for number in 0..48 {
            let run = lab.codemode.run(RunOptions::new()).unwrap();
            scope.spawn(move || {
                let waiting = run.exec_blocking(&format!(
                    "const mine = await tools.echo({{ n: {number} }}); await yield_control(); \
                     return mine.n"
                ));
                let result = as_json(&run.wait_blocking(waiting.run_id().unwrap()));
                assert_eq!(result["value"], number);
                assert_eq!(result["telemetry"]["callCount"], 1);
            });
        }
    });
}

#[test]
fn each_agents_runtime_picks_its_boundary() {
    use codemode::{Isolation, RunOptions};

    let agent = json!({ "id": "a", "tools": { "codeMode": { "runtime": "quickjs" } } });
    let lab = Lab::configured(json!({ "agents": { "list": [agent] } }), |builder| builder);
    let agents = lab.codemode.run(RunOptions::new().agent("a")).unwrap();
    let is_linux = cfg!(target_os = "linux");
    for (run, is_process) in [
        (&lab.run, is_linux && !cfg!(feature = "wasm")),
        (&agents, is_linux),
    ] {
        assert_eq!(
            crate::lab::as_json(&run.exec_blocking("return 1"))["value"],
            1
        );
        assert_eq!(run.isolation() == Isolation::Process, is_process);
    }
}
