// Which crates opt in to `unsafe`, and which forbid it?
const { entries } = await tools.ls({ path: "crates", glob: "{lib,main}.rs" });
const roots = entries.filter(({ path }) => path.includes("/src/"));
const files = await Promise.all(roots.map(({ path }) => tools.read({ path })));
const allowed = roots.filter((_, i) => !files[i].text.includes("forbid(unsafe_code)"));
return { mayUseUnsafe: allowed.map(({ path }) => path.split("/")[1]) };
