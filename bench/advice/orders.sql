SELECT * FROM orders WHERE CustomerID = 17850 ORDER BY InvoiceDate DESC LIMIT 10;
SELECT * FROM orders WHERE StockCode = '85123A' AND month(InvoiceDate) = '2011-06';
