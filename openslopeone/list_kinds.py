"""Each kind of list, declared once.

The SQL and the procedures, HTTP, the command line and the preview all derive from this.
"""

from typing import Literal, NamedTuple

# Where a list's scores come from. With "nothing", it is all filler.
Seeds = Literal["history", "item", "cart", "purchases", "views", "nothing"]
OWN_ITEMS = ("purchases", "views")  # these list only what the person has chosen before


class ListKind(NamedTuple):
    """One kind of list, and what it is called in each interface.

    Attributes:
        purpose: What it lists.
        seeds: Where its scores come from.
        about: The argument that it is about, if any. Most lists also take a `user_id`.
        call: The method of `OpenSlopeOne`.
        name: Its query, its procedure after `oso_`, and its operation in the OpenAPI description.
        route: Its path. One that is about a value and has no place for it takes a POST.
        flag: The option of the `recommend` command that asks for it.
        classic: Its query by weighted Slope One, if it has one.
        has_query: Whether there is a query to paste, and a procedure.
    """

    purpose: str
    seeds: Seeds
    about: Literal["user_id", "item_id", "item_ids", "ratings"] | None
    call: str
    name: str
    route: str
    flag: str | None = None
    classic: str | None = None
    has_query: bool = True

    @property
    def always_needs_key(self) -> bool:
        """Over HTTP, because it shows what the person did."""
        return self.seeds in OWN_ITEMS


BY_USER = ListKind(
    "What a user is likely to want next",
    "history",
    "user_id",
    call="get_recommended_items_by_user",
    name="recommend_by_user",
    route="/users/{user_id}/recommendations",
    classic="classic_by_user",
)
BY_ITEM = ListKind(
    "What is related to an item",
    "item",
    "item_id",
    call="get_recommended_items_by_id",
    name="recommend_by_item",
    route="/items/{item_id}/recommendations",
    flag="item",
    classic="classic_by_item",
)
BY_RATINGS = ListKind(
    "What someone with this history is likely to want next",
    "history",
    "ratings",
    call="get_recommended_items_by_ratings",
    name="recommend_by_ratings",
    route="/recommendations",
    has_query=False,
)
BY_BASKET = ListKind(
    "What is bought with the items in a cart",
    "cart",
    "item_ids",
    call="get_recommended_items_by_basket",
    name="recommend_by_basket",
    route="/basket/recommendations",
    flag="basket",
)
AGAIN = ListKind(
    "What a user may want to buy again",
    "purchases",
    "user_id",
    call="get_items_to_buy_again",
    name="buy_again",
    route="/users/{user_id}/again",
    flag="again",
)
VIEWED = ListKind(
    "What a user has viewed lately",
    "views",
    "user_id",
    call="get_recently_viewed_items",
    name="recently_viewed",
    route="/users/{user_id}/viewed",
    flag="viewed",
)
TRENDING = ListKind(
    "What is rising",
    "nothing",
    None,
    call="get_trending_items",
    name="trending",
    route="/trending",
    flag="trending",
)
LIST_KINDS = (BY_USER, BY_ITEM, BY_RATINGS, BY_BASKET, AGAIN, VIEWED, TRENDING)
