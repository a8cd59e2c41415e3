SELECT * FROM flights WHERE carrier = 'UA' AND flight = 1545 ORDER BY time_hour DESC LIMIT 10;
SELECT * FROM flights WHERE carrier = 'UA' AND flight = 1545 AND month(time_hour) = '2013-06';
SELECT * FROM flights WHERE origin = 'JFK' AND dest = 'LAX' AND day(time_hour) = '2013-06-12';
