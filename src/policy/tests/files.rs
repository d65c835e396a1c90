//! Paths, projects and edits.

use proptest::prelude::*;

use super::*;

// https://github.com/langchain-ai/deepagentsjs/issues/633
#[test]
fn path_that_leaves_the_project_asks_again() {
    let scratch = Scratch::new();
    for path in ["src/../../x", "out/x", "out/../x", "dangling", "new/../out/x", "../proj-other/x", "loop/x"] {
        assert!(!scratch.covers(&[Grant::AllEdits], &scratch.edit(path)), "{path}");
        assert_eq!(offers(&scratch.edit(path), &scratch.project).wider, [], "{path}");
    }
    for path in ["a", "inner/new/a.rs", "../proj/a", ".gitignore", ".github/a.yml", "env"] {
        assert!(scratch.covers(&[Grant::AllEdits], &scratch.edit(path)), "{path}");
    }
}

#[test]
fn sensitive_files_are_granted_only_exactly() {
    let scratch = Scratch::new();
    symlink("src/secrets", scratch.project.root.join(".env")).unwrap();
    for path in [".git/config", "a/.GIT", ".Gemini/settings.json", ".env", "a/.env", "a/.Env.local", "hooks/pre-push"] {
        let edit = scratch.edit(path);
        assert!(!scratch.covers(&[Grant::AllEdits], &edit), "{path}");
        assert!(scratch.covers(&offers(&edit, &scratch.project).exact, &edit), "{path}");
    }
}

#[test]
fn our_files_are_never_granted() {
    let scratch = Scratch::new();
    for path in ["state", "state/db", "STATE/db", "inner/../state/db"] {
        assert!(covering(&scratch.edit(path), &scratch.project, |_| Some(())).is_err(), "{path}");
        assert_eq!(offers(&scratch.edit(path), &scratch.project), Offers::default(), "{path}");
    }
}

#[test]
fn file_that_became_a_link_asks_again() {
    let scratch = Scratch::new();
    let rules = offers(&scratch.edit("a"), &scratch.project).exact;
    symlink("../proj-other/a", scratch.project.root.join("a")).unwrap();
    assert!(!scratch.covers(&rules, &scratch.edit("a")));
}

#[test]
fn link_too_deep_to_look_up_asks_again() {
    let scratch = Scratch::new();
    // Short links lead down to a folder whose real path is longer than any lookup accepts.
    let (name, mut at) = ("d".repeat(250), scratch.project.root.clone());
    for _ in 0..17 {
        fs::create_dir(at.join(&name)).unwrap();
        symlink(&name, at.join("s")).unwrap();
        at.push("s");
    }
    symlink(&scratch.home, at.join("up")).unwrap();
    assert!(!scratch.covers(&[Grant::AllEdits], &scratch.edit(at.join("up/x").to_str().unwrap())));
}

#[test]
fn project_is_the_nearest_repository_below_home() {
    let Scratch { _folder, home, project } = Scratch::new();
    assert_eq!((project.name().as_str(), &project.root), ("proj", &home.join("proj")));
    fs::create_dir(home.join(".git")).unwrap();
    assert_eq!(Project::containing(&home.join("proj/out"), &home, &[]).root, home.join("proj-other/deep"));
    fs::write(home.join("proj-other/.git"), "gitdir: elsewhere").unwrap();
    assert_eq!(Project::containing(&home.join("proj/out"), &home, &[]).root, home.join("proj-other"));
}

#[test]
fn home_and_gemini_folders_get_exact_grants_only() {
    let Scratch { _folder, home, .. } = Scratch::new();
    for dir in [home.clone(), home.join(".."), "/".into(), home.join(".gemini/policies")] {
        let project = Project::containing(&dir, &home, &[]);
        assert!(Grant::prefix("ls", &project).is_err());
        let listing = Action::Shell { line: "ls".into(), dir: project.root.clone() };
        for action in [listing, Action::Edit { path: project.root.join("a") }] {
            assert!(covering(&action, &project, |grant| grant.is_wide().then_some(())).is_err());
            assert_eq!(offers(&action, &project).exact.len(), 1);
        }
    }
    fs::create_dir_all(home.join("proj/.gemini/worktrees/a/.git")).unwrap();
    assert!(Grant::prefix("ls", &Project::containing(&home.join("proj/.gemini/worktrees/a"), &home, &[])).is_ok());
}

#[test]
fn resolve_agrees_with_the_kernel() {
    let scratch = Scratch::new();
    let names = ["..", ".", "src", "inner", "out", "proj", "proj-other", "deep", "loop", "dangling", "new"];
    proptest!(seeded(2000), |(names in prop::collection::vec(prop::sample::select(names.to_vec()), 1..5))| {
        let path = PathBuf::from_iter(names);
        let resolved = resolve(&scratch.project.root, &path);
        prop_assert_eq!(&resolve(&scratch.home, &resolved), &resolved);
        if let Ok(real) = scratch.project.root.join(&path).canonicalize() {
            prop_assert_eq!(resolved, real);
        }
    });
}
