-- One month's HTTP traffic: one range.
SELECT cp, sum(bytes) FROM cdn WHERE month(time) = '2010-10' AND protocol = 'http' GROUP BY cp;

-- One provider's month: a range for each protocol.
SELECT protocol, sum(hits) FROM cdn WHERE month(time) = '2010-10' AND cp = 'cp001' GROUP BY protocol;
