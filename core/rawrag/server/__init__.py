"""`rawrag serve`: the HTTP API and the inspector. `app.create_app` is the way in."""
