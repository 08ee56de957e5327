"""The mathematics: links, bases of h, the response, the likelihood and the predictive distribution."""
