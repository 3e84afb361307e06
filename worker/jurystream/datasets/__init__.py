"""Files of posts: a user's own, and the shared tasks' with their votes."""
