-- One sensor's daily extremes.
SELECT day(time), min(celsius), max(celsius) FROM sensors WHERE sensor = 'boiler-3' GROUP BY day(time);

-- Its latest reading.
SELECT time, celsius FROM sensors WHERE sensor = 'boiler-3' ORDER BY time DESC LIMIT 1;
