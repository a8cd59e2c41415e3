SELECT * FROM calls WHERE caller = 300 ORDER BY timestamp DESC LIMIT 10;
SELECT * FROM calls WHERE callee = 301 AND timestamp BETWEEN 0 AND 604800;
