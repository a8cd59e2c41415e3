-- A day's top ten.
SELECT rank, url, visits FROM ranking WHERE day = '2018-06-12' ORDER BY rank LIMIT 10;

-- One URL's history, from the copy.
SELECT day, rank FROM ranking WHERE url = 'https://example.com/page/7' ORDER BY day DESC LIMIT 7;
