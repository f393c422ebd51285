//! Tells a command that runs for ever from one that somebody waits for.

/// Each is the start of a command: a program, then words in this order, flags anywhere.
const KNOWN: &str = "\
    vite, vite dev, vite serve, vite preview, next dev, next start, nuxt dev, nuxi dev, astro dev, \
    remix dev, gatsby develop, ng serve, expo start, storybook dev, webpack serve, \
    webpack-dev-server, wrangler dev, netlify dev, vercel dev, turbo dev, turbo run dev, nodemon, \
    tsx watch, http-server, live-server, serve, deno task dev, \
    http.server, flask run, uvicorn, gunicorn, hypercorn, fastapi dev, fastapi run, \
    manage.py runserver, django-admin runserver, streamlit run, jupyter lab, jupyter notebook, \
    mkdocs serve, sphinx-autobuild, celery worker, \
    rails server, rails s, puma, sidekiq, jekyll serve, foreman start, overmind start, \
    artisan serve, php -S, mix phx.server, hugo server, hugo serve, zola serve, mdbook serve, \
    cargo watch, bacon, trunk serve, air, dotnet watch, mvn spring-boot:run, mvnw spring-boot:run, \
    gradle bootRun, gradlew bootRun, make dev, make serve, make watch, just dev, just serve, \
    redis-server, mongod, postgres, ollama serve, caddy run, ngrok, cloudflared tunnel, \
    kubectl port-forward, watch, watchexec, entr, \
    tail -f, tail -F, tail --follow, journalctl -f, journalctl --follow, \
    docker logs -f, docker logs --follow, docker compose logs -f, kubectl logs -f, \
    kubectl logs --follow, docker compose up, docker-compose up, tsc -w, sleep infinity";
/// It is a service only with no subcommand, or with one of those in [`KNOWN`].
const BARE: &str = "vite";
const SCRIPT_RUNNERS: [&str; 4] = ["npm", "pnpm", "yarn", "bun"];
const SCRIPTS: [&str; 7] = ["dev", "develop", "start", "serve", "watch", "preview", "storybook"];
/// `--watch` makes these run for ever. Elsewhere, as in `gh pr checks --watch`, it waits for an end.
const WATCHERS: &str = "npm pnpm yarn bun deno node tsc jest vitest mocha webpack rollup esbuild \
    vite sass tailwindcss babel swc tsup";
const WRAPPERS: &str = "env exec nohup sudo time stdbuf npx bunx uvx uv poetry pipenv pdm bundle \
    run python python3 php ruby";
/// With one of these, the command ends by itself.
const ENDING_FLAGS: [&str; 6] =
    ["--abort-on-container-exit", "--exit-code-from", "--pid", "--help", "--version", "--detach"];

/// `extra` is the user's own list, in the form of [`KNOWN`]. When in doubt, it is no service.
pub fn is_service(command: &str, extra: &[String]) -> bool {
    let Some(words) = shlex::split(&spaced(command)) else { return false };
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    // Only the last step counts: `npm run dev & npm test` ends when the tests do.
    let mut steps = words.split(|word| matches!(*word, ";" | "&&" | "&"));
    let Some(last) = steps.rfind(|step| !step.is_empty()) else { return false };
    let mut stages = last.split(|word| matches!(*word, "|" | "||"));
    let first = stages.next().unwrap_or_default();
    !stages.any(cuts_its_input_short) && runs_for_ever(first, extra)
}

/// Puts spaces round the separators that are often written without.
fn spaced(command: &str) -> String {
    let one_line = command.replace("\\\n", " ").replace(['\n', ';'], " ; ");
    one_line.replace("&&", " && ").replace('|', " | ")
}

fn cuts_its_input_short(stage: &[&str]) -> bool {
    match stage {
        ["grep" | "rg", flags @ ..] => flags.iter().any(|flag| {
            flag.starts_with("--max-count")
                || *flag == "--quiet"
                || (flag.starts_with('-') && !flag.starts_with("--") && flag.contains(['m', 'q']))
        }),
        [] | ["tee" | "cat" | "jq" | "cut" | "ts", ..] => false,
        _ => true,
    }
}

fn runs_for_ever(words: &[&str], extra: &[String]) -> bool {
    let Some((first, arguments)) = words.split_first() else { return false };
    let program = file_name(first);
    if arguments.iter().any(|word| ENDING_FLAGS.iter().any(|flag| word.starts_with(flag))) {
        return false;
    }
    let mut patterns = KNOWN.split(", ").chain(extra.iter().map(String::as_str));
    let watches = arguments.iter().any(|word| matches!(*word, "--watch" | "--watchAll"));
    let is_known = patterns.any(|pattern| starts_like(pattern, program, arguments));
    if is_known || (watches && listed(WATCHERS, program)) {
        return true;
    }
    if SCRIPT_RUNNERS.contains(&program) {
        let script = operands(arguments).find(|word| !matches!(*word, "run" | "run-script"));
        let (script, family) =
            script.map_or(("", ""), |it| (it, it.split(':').next().unwrap_or(it)));
        return script.ends_with(":watch") || SCRIPTS.contains(&family);
    }
    let prefix = listed(WRAPPERS, program) || first.contains('=') || first.starts_with('-');
    prefix && runs_for_ever(arguments, extra)
}

fn starts_like(pattern: &str, program: &str, arguments: &[&str]) -> bool {
    let mut wanted = pattern.split_whitespace();
    if wanted.next().map(file_name) != Some(program) {
        return false;
    }
    if pattern == BARE {
        return arguments.first().is_none_or(|word| word.starts_with('-') || word.contains('>'));
    }
    let mut operands = operands(arguments);
    wanted.all(|word| match word.starts_with('-') {
        true => arguments.contains(&word),
        false => operands.next() == Some(word),
    })
}

/// The words that are neither a flag nor the value of a flag that picks a folder or a file.
fn operands<'a>(arguments: &[&'a str]) -> impl Iterator<Item = &'a str> {
    const WITH_VALUE: &str = "--prefix --filter --cwd --dir --workspace --app -A -C -F -f -n -w";
    let before = std::iter::once(&"").chain(arguments);
    let pairs = arguments.iter().zip(before).filter(|(_, before)| !listed(WITH_VALUE, before));
    pairs.map(|(word, _)| *word).filter(|word| !word.starts_with('-'))
}

fn listed(list: &str, word: &str) -> bool {
    list.split(' ').any(|entry| entry == word)
}

fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::is_service;

    #[test]
    fn servers_watchers_and_followers_are_services() {
        for command in [
            "npm run dev",
            "cd web && PORT=3000 pnpm --filter app dev:client 2>&1 | tee dev.log",
            "/usr/bin/python3 -m http.server 0 --bind 127.0.0.1",
            "uv run uvicorn app:app --reload",
            "bundle exec rails s",
            "npx vite --port 3000",
            "tail -n 20 -f log/app.log | grep --line-buffered ERROR",
            "docker compose -f dev.yml up",
            "npm install; npm test -- --watch",
            "./bin/queue --forever",
        ] {
            assert!(is_service(command, &["bin/queue --forever".into()]), "{command}");
        }
    }

    #[test]
    fn everything_else_is_a_job() {
        for command in [
            "npm test",
            "npm install --save-dev serve",
            "npx vite build",
            "echo 'npm run dev'",
            "npm run dev & sleep 5; npm run e2e",
            "timeout 60 npm run dev",
            "tail -f build.log | grep -m1 FINISHED",
            "tail -f --pid=42 build.log",
            "gh pr checks --watch",
            "gh run watch",
            "docker compose up --exit-code-from tests",
            "pytest tests/test_serve.py",
            "echo 'unclosed",
            "",
        ] {
            assert!(!is_service(command, &[]), "{command}");
        }
    }
}
