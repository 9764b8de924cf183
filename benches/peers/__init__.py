"""What a user would run instead of rbm. Each peer works in float32 on data that is already in memory."""
