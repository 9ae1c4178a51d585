// Which crates opt in to `unsafe`, and which forbid it?
const { entries: roots } = await tools.ls({ path: "crates", glob: "*/src/{lib,main}.rs" });
const files = await Promise.all(roots.map(({ path }) => tools.read({ path })));
const allowed = roots.filter((_, i) => !files[i].text.includes("forbid(unsafe_code)"));
return { mayUseUnsafe: allowed.map(({ path }) => path.split("/")[1]) };
